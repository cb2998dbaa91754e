// Written by vitric, for the JavaScript module of the same name.

/** Elements in row-major order. The shape may be left out where at most one size is open. An output will do as it is. */
export type Input<Data, Shape> = Data | { data: Data; shape?: Readonly<Shape> | readonly number[] };

/** It owns its memory. */
export type Output<Data, Shape> = Data & { readonly shape: Shape };

/** An open size is its name, or null. Each row of an output with `keys` stands for a map. */
export interface Port {
  readonly name: string;
  readonly type: string;
  readonly shape: readonly (number | string | null)[];
  readonly keys?: readonly (number | string)[];
}

/** A URL, the bytes, or a response. In Node, a string that is no URL is a path. */
export type Source = URL | string | ArrayBuffer | ArrayBufferView | Response;

export interface Options {
  /** By default one for each core, up to 8. Where memory cannot be shared, there is one. */
  threads?: number;
  /** By default, these lie beside the JavaScript module. */
  wasm?: Source;
  weights?: Source;
  /** `false` does without fused multiply-adds, so that every engine gives the same bits. */
  relaxed?: boolean;
  /** For random operators. */
  seed?: number | bigint;
}

export interface Model {
  readonly threads: number;
  /** Whether it uses relaxed SIMD. */
  readonly relaxed: boolean;
  /** Throws a `TypeError` for a wrong input, and an `Error` with a `status` where the model refuses or fails. */
  run(inputs: Inputs): Outputs;
  /** Ends its workers. */
  close(): void;
}

export function load(options?: Options): Promise<Model>;
export const inputs: readonly Port[];
export const outputs: readonly Port[];
