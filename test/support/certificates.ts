// Node reads certificates but makes none, and the tests may need nothing else. So this writes RFC 5280's DER itself.
import { generateKeyPairSync, sign, X509Certificate } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { MS_PER_DAY } from "../../src/base/instants.js";
import { testFolder } from "./engines.js";

function der(tag: number, ...parts: Buffer[]): Buffer {
  const body = Buffer.concat(parts);
  const { length } = body;
  const size = length < 0x80 ? [length] : length < 0x100 ? [0x81, length] : [0x82, length >> 8, length & 0xff];
  return Buffer.concat([Buffer.from([tag, ...size]), body]);
}

const sequence = (...parts: Buffer[]) => der(0x30, ...parts);
const integer = (value: number) => der(0x02, Buffer.from([value]));
const oid = (hex: string) => der(0x06, Buffer.from(hex, "hex"));
const timeIn = (days: number) =>
  der(0x18, Buffer.from(new Date(Date.now() + days * MS_PER_DAY).toISOString().replace(/[-:T]|\.\d+/g, "")));

const VERSION_3 = der(0xa0, integer(2));
const ECDSA_WITH_SHA256 = sequence(oid("2a8648ce3d040302"));
const COMMON_NAME = sequence(der(0x31, sequence(oid("550403"), der(0x0c, Buffer.from("serac-test")))));
const ALTERNATIVE_NAME = sequence(oid("551d11"), der(0x04, sequence(der(0x87, Buffer.from([127, 0, 0, 1])))));

/** A new self-signed certificate for 127.0.0.1, good for two days, and its key, as files and as text. */
export function testCertificate(folder = testFolder()) {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const signed = sequence(
    VERSION_3,
    integer(1),
    ECDSA_WITH_SHA256,
    COMMON_NAME,
    sequence(timeIn(-1), timeIn(2)),
    COMMON_NAME,
    publicKey.export({ type: "spki", format: "der" }),
    der(0xa3, sequence(ALTERNATIVE_NAME)),
  );
  const signature = der(0x03, Buffer.from([0]), sign("sha256", signed, privateKey));
  const cert = new X509Certificate(sequence(signed, ECDSA_WITH_SHA256, signature)).toString();
  const key = String(privateKey.export({ type: "pkcs8", format: "pem" }));
  const [certFile, keyFile] = [join(folder, "cert.pem"), join(folder, "key.pem")];
  writeFileSync(certFile, cert);
  writeFileSync(keyFile, key);
  return { certFile, keyFile, cert, key };
}
