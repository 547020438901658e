fn main() {
    qvis::cli::main()
}
