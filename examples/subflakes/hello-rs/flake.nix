{
  description = "The greeting";

  inputs.nixpkgs.url = "github:NixOS/nixpkgs/nixos-25.05";

  outputs = { self, nixpkgs }: {
    packages = builtins.mapAttrs (_: pkgs: {
      default = pkgs.rustPlatform.buildRustPackage {
        name = "hello-rs";
        src = ./.;
        cargoLock.lockFile = ./Cargo.lock;
      };
    }) nixpkgs.legacyPackages;
    checks = self.packages;
  };
}
