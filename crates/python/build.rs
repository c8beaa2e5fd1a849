fn main() {
    // The disk cache tells builds apart by this, and not every linker adds it unasked.
    println!("cargo::rustc-link-arg=-Wl,--build-id=sha1");
}
