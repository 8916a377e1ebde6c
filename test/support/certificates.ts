import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { testFolder } from "./engines.js";

/** A new self-signed certificate for 127.0.0.1 and its key, as files and as text. */
export function testCertificate(folder = testFolder()) {
  const [certFile, keyFile] = [join(folder, "cert.pem"), join(folder, "key.pem")];
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=serac-test";
  const args = [...request.split(" "), "-addext", "subjectAltName=IP:127.0.0.1", "-out", certFile, "-keyout", keyFile];
  execFileSync("openssl", args, { stdio: "pipe" });
  return { certFile, keyFile, cert: readFileSync(certFile, "utf8"), key: readFileSync(keyFile, "utf8") };
}
