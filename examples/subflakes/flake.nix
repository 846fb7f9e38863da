{
  description = "One greeting, in Rust, Python, WebAssembly and on a page";

  inputs = {
    nixpkgs.url = "github:NixOS/nixpkgs/nixos-25.05";
    hello-rs.url = "path:./hello-rs";
    hello-rs.inputs.nixpkgs.follows = "nixpkgs";
    hello-py.url = "path:./hello-py";
    hello-py.inputs.hello-rs.follows = "hello-rs";
    hello-wasm.url = "path:./hello-wasm";
    hello-wasm.inputs.hello-rs.follows = "hello-rs";
    hello-web.url = "path:./hello-web";
    hello-web.inputs.hello-wasm.follows = "hello-wasm";
  };

  outputs = inputs: {
    packages = builtins.mapAttrs (system: _: {
      hello-rs = inputs.hello-rs.packages.${system}.default;
      hello-py = inputs.hello-py.packages.${system}.default;
      hello-wasm = inputs.hello-wasm.packages.${system}.default;
      hello-web = inputs.hello-web.packages.${system}.default;
    }) inputs.hello-rs.packages;
  };
}
