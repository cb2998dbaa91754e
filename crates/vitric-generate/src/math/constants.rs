//! Written by `derive_constants.py`. Coefficients start with that of the lowest power.

#![expect(clippy::approx_constant, reason = "a fit may land on a known number")]

/// `exp(r)` for `|r| ≤ ln 2`.
pub(super) const EXP: [f32; 8] =
    [1.0, 1.0, 0.50000036, 0.16666618, 0.04166123, 0.008335929, 0.0014104752, 0.00019630804];

/// The same for half that range.
pub(super) const DECAY: [f32; 6] = [1.0, 0.9999997, 0.4999915, 0.16667648, 0.041897826, 0.008289707];

/// `tanh(x) / x` up to 9, as a ratio of polynomials in `x²`.
pub(super) const TANH_ABOVE: [f32; 5] = [1.0, 0.13383967, 0.0034989482, 2.065927e-05, 1.3415113e-08];

/// Its denominator.
pub(super) const TANH_BELOW: [f32; 5] = [1.0, 0.4671729, 0.025890106, 0.00032909066, 7.8031934e-07];

/// `erf(x) / x` up to 4, as a ratio of polynomials in `x²`.
pub(super) const ERF_ABOVE: [f32; 6] = [1.1283792, 0.18055817, 0.051383637, 0.0033326717, 0.0002733002, 2.0968669e-06];

/// Its denominator.
pub(super) const ERF_BELOW: [f32; 6] = [1.0, 0.49335003, 0.10998322, 0.01409526, 0.0010546473, 3.7981623e-05];

/// `erf(x) / x` up to 1, as a polynomial in `x²`.
pub(super) const ERF_NEAR: [f32; 7] =
    [1.1283791, -0.37612212, 0.112788856, -0.02665745, 0.0048156963, -0.00047401144, -2.9333984e-05];

/// The eighth root of `erfc(x)` from 1 to 4, in `x - 1`.
pub(super) const ERFC_ROOT: [f32; 7] =
    [0.7935802, -0.26178017, -0.040440094, 0.018624244, 0.0028338935, -0.0015770892, 0.000151487];

/// `erfc(x) exp(x²)` from 1 to 6, as a polynomial in `(x - 2.5) / (x + 2.5)`.
pub(super) const SCALED_ERFC: [f64; 20] = [
    0.2108063640611436,
    -0.37173673394897333,
    0.2517131932174492,
    -0.12503305237882903,
    0.0399225390755937,
    -0.003993701165879751,
    -0.0026423659648248483,
    0.0008759154508679362,
    0.00022838039451608092,
    -0.00012887718367437126,
    -3.418249792579415e-05,
    1.8614555996350016e-05,
    7.555137958820191e-06,
    -2.298289123379494e-06,
    -1.8165376963385644e-06,
    7.518953995864346e-08,
    3.8902769657395624e-07,
    8.65726375557037e-08,
    -5.770784989043349e-08,
    -3.183348613561927e-08,
];

/// The bits of `2 / π`, from the binary point on.
pub(super) const TWO_OVER_PI: [u64; 19] = [
    0xa2f9836e4e441529,
    0xfc2757d1f534ddc0,
    0xdb6295993c439041,
    0xfe5163abdebbc561,
    0xb7246e3a424dd2e0,
    0x6492eea09d1921c,
    0xfe1deb1cb129a73e,
    0xe88235f52ebb4484,
    0xe99c7026b45f7e41,
    0x3991d639835339f4,
    0x9c845f8bbdf9283b,
    0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f,
    0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea,
    0x6bfb5fb11f8d5d08,
    0x56033046fc7b6bab,
];

/// A sum of three parts.
pub(super) const HALF_PI: [f64; 3] = [1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33];

/// A sum of three parts.
pub(super) const LOG_OF_TWO: [f64; 3] = [0.6931471805599453, 2.3190468138462996e-17, 5.707708438416212e-34];
