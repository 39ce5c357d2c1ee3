fn main() {
    let source = "grammars/openacc/src";
    println!("cargo::rerun-if-changed={source}");
    cc::Build::new().include(source).file(format!("{source}/parser.c")).compile("openacc-grammar");
}
