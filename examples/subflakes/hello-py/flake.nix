{
  description = "The greeting for Python";

  inputs = {
    hello-rs.url = "path:../hello-rs";
    nixpkgs.follows = "hello-rs/nixpkgs";
  };

  outputs = { self, nixpkgs, hello-rs }: {
    packages = builtins.mapAttrs (system: pkgs: {
      default = pkgs.python3Packages.buildPythonPackage {
        name = "hello-py";
        src = ./.;
        pyproject = true;
        build-system = [ pkgs.python3Packages.setuptools ];
        nativeCheckInputs = [ pkgs.python3Packages.pytestCheckHook ];
        postPatch = ''
          substituteInPlace hello.py --replace-fail ../hello-rs/target/debug ${hello-rs.packages.${system}.default}/lib
        '';
      };
    }) nixpkgs.legacyPackages;
    checks = self.packages;
  };
}
