// Stands before Temporal's development server, which has no TLS and no keys of its own.
const fs = require("node:fs");
const http2 = require("node:http2");

const [port, behind] = process.argv.slice(2);
const temporal = http2.connect(`http://${behind}`);
const [ca, cert, key] = ["ca.pem", "cert.pem", "key.pem"].map((name) => fs.readFileSync(name));
const server = http2.createSecureServer({ ca, cert, key, requestCert: true });

server.on("stream", (near, headers) => {
  near.on("error", () => {});
  if (headers.authorization !== "Bearer open-sesame") {
    const refusal = { "content-type": "application/grpc", "grpc-status": "16", "grpc-message": "the key is wrong" };
    near.respond(refusal, { endStream: true });
    return;
  }
  const far = temporal.request({ ...headers, ":scheme": "http" });
  let trailers = {};
  far.on("error", () => near.close());
  far.on("trailers", (received) => (trailers = received));
  far.on("response", (response) => {
    if (near.closed) return;
    const isWhole = "grpc-status" in response;
    near.respond(response, { endStream: isWhole, waitForTrailers: !isWhole });
    if (!isWhole) far.pipe(near);
  });
  near.on("wantTrailers", () => near.sendTrailers(trailers));
  near.on("close", () => far.close(http2.constants.NGHTTP2_CANCEL));
  near.pipe(far);
});
server.listen(Number(port), "127.0.0.1", () => console.log("listening"));
