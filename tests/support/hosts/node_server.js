// Serves the site of support/site.py: ROOT (HOST PORT | PATH).
"use strict";
const fs = require("fs");
const http = require("http");
const path = require("path");
const zlib = require("zlib");

const [root, where, port] = process.argv.slice(2);
const JSON_TYPE = { "Content-Type": "application/json" };

function serve(request, body, response) {
  const route = request.url.split("?")[0];
  const file = path.join(root, route === "/" ? "hello" : route);
  const answer = (content, status = 200, headers = {}) =>
    response.writeHead(status, { "Content-Length": content.length, ...headers }).end(content);

  response.setHeader("X-Served-By", "node");
  response.setHeader("Content-Type", "text/plain");
  if (route === "/echo") {
    answer(body);
  } else if (route === "/headers") {
    answer(Buffer.from(JSON.stringify(request.headers)), 200, JSON_TYPE);
  } else if (route.startsWith("/status/")) {
    answer("", Number(path.basename(route)));
  } else if (route === "/json") {
    answer(fs.readFileSync(file), 200, JSON_TYPE);
  } else if (route === "/gzip" && /gzip/.test(request.headers["accept-encoding"])) {
    answer(zlib.gzipSync(fs.readFileSync(file)), 200, { "Content-Encoding": "gzip" });
  } else if (route === "/chunked") {
    for (const chunk of fs.readFileSync(path.join(root, "chunks"), "utf8").split("|")) {
      response.write(chunk);
    }
    response.end();
  } else if (!fs.statSync(file, { throwIfNoEntry: false })?.isFile()) {
    answer("not found\n", 404);
  } else {
    response.setHeader("Content-Length", fs.statSync(file).size);
    fs.createReadStream(file).pipe(response);
  }
}

const server = http.createServer((request, response) => {
  const parts = [];
  request.on("data", (part) => parts.push(part));
  request.on("end", () => serve(request, Buffer.concat(parts), response));
});
server.keepAliveTimeout = 60000;
server.listen(port ? { host: where, port: Number(port) } : { path: where });
