{
  description = "The greeting for WebAssembly";

  inputs = {
    hello-rs.url = "path:../hello-rs";
    nixpkgs.follows = "hello-rs/nixpkgs";
  };

  outputs = { self, nixpkgs, hello-rs }: {
    packages = builtins.mapAttrs (_: pkgs: {
      default = pkgs.runCommandCC "hello-wasm" { nativeBuildInputs = [ pkgs.cargo pkgs.rustc pkgs.lld ]; } ''
        cp -r --no-preserve=mode ${hello-rs} hello-rs
        cp -r --no-preserve=mode ${./.} hello-wasm
        cd hello-wasm
        cargo test --offline
        cargo build --offline --release --target wasm32-unknown-unknown
        install -Dt $out target/wasm32-unknown-unknown/release/hello_wasm.wasm
      '';
    }) nixpkgs.legacyPackages;
    checks = self.packages;
  };
}
