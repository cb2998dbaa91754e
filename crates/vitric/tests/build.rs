//! The files of a `Build`, in memory and on disk.

use std::path::Path;

use vitric::{Build, ErrorKind, Model, Options};

fn digits_in(folder: &Path) -> Model {
    let copy = folder.join("model.onnx");
    std::fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/digits/model.onnx"), &copy).unwrap();
    Model::open(copy).unwrap()
}

#[test]
fn written_files_equal_those_in_memory() {
    let folder = tempfile::tempdir().unwrap();
    let (model, path) = (digits_in(folder.path()), |name| folder.path().join(name));
    for build in [Build::new(path("a.so")), Build::new(path("b.o")).weights(path("b.bin")), Build::new(path("c.c"))] {
        let files = build.compile(&model, &Options::new()).unwrap().into_files();
        assert!(!files[0].0.exists());
        assert_eq!(Vec::from_iter(files.iter().map(|(path, _)| path.clone())), build.paths());
        build.write(&model, &Options::new()).unwrap();
        files.iter().for_each(|(path, contents)| assert!(std::fs::read(path).unwrap() == *contents, "{path:?}"));
    }
}

#[test]
fn a_build_spares_the_models_files() {
    let folder = tempfile::tempdir().unwrap();
    let model = digits_in(folder.path());
    let build = Build::new(folder.path().join("a.so")).weights(folder.path().join("./model.onnx"));
    for outcome in [build.compile(&model, &Options::new()), build.write(&model, &Options::new())] {
        let error = outcome.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Options);
        assert!(error.to_string().contains("is the model itself"), "{error}");
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}
