//! What a file is, where it is not what was asked for. Each answer says what to do about it.

/// How far into a file its marks are looked for.
const HEAD: usize = 512;

/// What a failed download or clone leaves in a file's place.
pub fn stand_in(content: &[u8]) -> Option<&'static str> {
    let head = content[..content.len().min(HEAD)].to_ascii_lowercase();
    let text = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&head).trim_ascii_start();
    if text.starts_with(b"version https://git-lfs") {
        Some("a Git LFS pointer, not the file itself; fetch it with `git lfs pull`")
    } else if text.starts_with(b"<!doctype html") || text.starts_with(b"<html") {
        Some(
            "an HTML page, not the file itself; download it again by its raw link (on Hugging Face, with `resolve` \
             in place of `blob`), and log in if the site asks for that",
        )
    } else {
        None
    }
}

/// For a file that has failed to load as a model.
pub fn instead_of_model(content: &[u8]) -> Option<&'static str> {
    let head = &content[..content.len().min(HEAD)];
    let at = |offset: usize, mark: &[u8]| head.get(offset..).is_some_and(|rest| rest.starts_with(mark));
    let has = |mark: &[u8]| head.windows(mark.len()).any(|window| window == mark);
    let is_zip = at(0, b"PK\x03\x04") || at(0, b"PK\x05\x06");
    let is_pickle = matches!(head, [0x80, 2..=5, ..]);
    let is_pytorch = is_zip && (has(b"/data.pkl") || has(b"/data/") || has(b"/.format_version"));
    let is_text = head.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
    let kinds = [
        (head.is_empty(), "an empty file; download or export the model again"),
        (is_pytorch, "a PyTorch file, not an ONNX model; load it in PyTorch, and export it with torch.onnx.export"),
        (
            is_pickle,
            "a Python pickle, such as an older PyTorch file, not an ONNX model; export the model to ONNX, \
             with torch.onnx.export, say",
        ),
        (at(0, b"\x7fELF"), "machine code; a compiled model is opened only if its name ends in .so"),
        (at(0, b"\0asm"), "WebAssembly, not an ONNX model; run it from JavaScript, through the .js file beside it"),
        (at(4, b"TFL3"), "a TFLite file, not an ONNX model; convert it with `python -m tf2onnx.convert --tflite`"),
        (at(4, b"ORTM"), "in onnxruntime's own .ort format; use the .onnx file that it was made from"),
        (at(0, b"GGUF"), "a GGUF file, not an ONNX model; use an ONNX export of the model"),
        (at(8, b"{\"") && at(4, &[0; 4]), "a safetensors file, which holds only weights; export the model to ONNX"),
        (at(0, b"\x89HDF"), "an HDF5 file, as Keras saves them, not an ONNX model; export the model to ONNX"),
        (at(0, b"\x93NUMPY"), "a NumPy array, not an ONNX model; an array can be an input"),
        (is_zip, "a zip archive, not an ONNX model; unpack it, and open the .onnx file inside"),
        (at(0, b"\x1f\x8b"), "a gzip file, not an ONNX model; unpack it first"),
        (at(257, b"ustar"), "a tar archive, not an ONNX model; unpack it, and open the .onnx file inside"),
        (
            is_text && head.len() >= 8,
            "text, not an ONNX model, which is binary; see whether it is a server's error message",
        ),
    ];
    stand_in(content).or_else(|| kinds.into_iter().find_map(|(fits, answer)| fits.then_some(answer)))
}
