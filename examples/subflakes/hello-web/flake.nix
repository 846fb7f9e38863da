{
  description = "The greeting on a page";

  inputs = {
    hello-wasm.url = "path:../hello-wasm";
    nixpkgs.follows = "hello-wasm/nixpkgs";
  };

  outputs = { self, nixpkgs, hello-wasm }: {
    packages = builtins.mapAttrs (system: pkgs: {
      default = pkgs.runCommand "hello-web" { nativeBuildInputs = [ pkgs.nodejs ]; } ''
        cd ${./.}
        node --test
        install -Dt $out index.html greeter.js ${hello-wasm.packages.${system}.default}/hello_wasm.wasm
      '';
    }) nixpkgs.legacyPackages;
    checks = self.packages;
  };
}
