import { describe, expect, it } from "vitest";
import { MIB } from "../../src/base/bytes.js";
import { DEFAULT_LANGUAGE, isLanguage, LANGUAGES } from "../../src/text/language.js";
import { builderOf, score, search } from "./text-sources.js";

describe("words", () => {
  it.each([
    ["english", "RUNNING", "she runs"],
    ["english", "cafe", "Café"],
    ["english", "café", "cafe\u0301s"],
    ["english", "file 123", "ﬁｌｅ"],
    ["english", "strasse", "STRAẞE"],
    ["english", "istanbul", "İSTANBUL"],
    ["english", "lodz", "Łódź"],
    ["english", "οδοσ", "ΟΔΌΣ"],
    ["english", "еще", "Ещё"],
    ["english", "كتب", "كَتَبَ"],
    ["english", "שלום", "שָׁלוֹם"],
    ["english", "hyphenation", "hy\u00adphen\u00adation"],
    ["english", "second", "first\u200bsecond"],
    ["english", "𐐨𐐩", "𐐀𐐁"],
    ["english", "customer", "the customer’s"],
    ["english", "constructor", "__proto__ constructor"],
    ["french", "cheval", "les chevaux"],
    ["french", "avion", "l'avion"],
    ["french", "manger", "mangée"],
    ["french", "mangee", "mangée"],
    ["french", "mangée", "mangee"],
    ["german", "haus", "Häuser"],
    ["spanish", "cancion", "canciones"],
    ["portuguese", "informação", "informações"],
    ["italian", "gatto", "gatti"],
    ["dutch", "boek", "boeken"],
    ["none", "the cat", "The"],
  ])("in %s, %s finds %s", async (language, query, text) => {
    expect(await search(query, ["other", text], language)).toEqual([text]);
  });

  it.each([
    ["english", "कल", "काल"],
    ["english", "कुल", "कल"],
    ["english", "ไม่", "ไม้"],
    ["english", "か", "が"],
    ["english", "мой", "мои"],
    ["english", "user's", "it's Anna's"],
    ["english", "one", "on"],
    ["english", "the cat", "the dog"],
    ["none", "running", "runs"],
  ])("in %s, %s does not find %s", async (language, query, text) => {
    expect(await search(query, [query, text], language)).toEqual([query]);
  });

  it("finds rows by stop words when the query has nothing else", async () => {
    const texts = ["ask IT for help", "to be or not to be", "nothing here"];
    expect(await search("IT", texts)).toEqual([texts[0]]);
    expect(await search("to be", texts)).toEqual([texts[1]]);
  });

  it.each(["", " \n", "?! --", "😀", "\ud800"])("has no term to search by in %j", async (query) => {
    const scores = await score(query, ["some text", query]);
    expect([scores.termCount, scores.scoreOf(0, 1)]).toEqual([0, 0]);
  });
});

describe("scripts without spaces", () => {
  const texts = [
    "東京都に住む",
    "京都の寺",
    "我的猫很可爱",
    "서울에서 만나요",
    "ฉันชอบกินข้าว",
    "新しいiPhoneを買う",
    "ｻｰﾊﾞｰ障害",
    "𠮷野家",
  ];

  it.each([
    ["東京", 0],
    ["寺", 1],
    ["猫", 2],
    ["我", 2],
    ["서울", 3],
    ["ข้าว", 4],
    ["iphone", 5],
    ["サーバー", 6],
    ["𠮷", 7],
  ])("%s finds only its row", async (query, row) => {
    expect(await search(query, texts)).toEqual([texts[row]]);
  });

  it("makes no bigram across punctuation", async () => {
    expect(await search("東京", ["関東、京都", "東京"])).toEqual(["東京"]);
  });
});

describe("identifiers", () => {
  const filler = Array.from({ length: 400 }, (_, i) => `filler${i}`).join(" ");
  const uuid = "123e4567-e89b-12d3-a456-426614174000";

  it.each([
    ["ERR_CONN_RESET", "net::ERR_CONN_RESET", ["err conn reset", "ERR_CONN_REFUSED", "ERR_CONN_RESETS"]],
    ["err_conn_reset", "(ERR_CONN_RESET).", ["ERR_CONN CONN_RESET"]],
    ["CVE-2024-3094", "https://example.org/vuln/fix-CVE-2024-3094.html?a=1", ["CVE-2024-3095", "3094 CVE 2024"]],
    ["CVE-2024-3094?", "CVE\u20112024\u20113094's", ["CVE-2024-30945"]],
    ["10.0.0.1", "http://10.0.0.1:8080/health", ["10.0.0.10", "10.0.0.2 127.0.0.1", "1.0.0.10"]],
    ["v1.2.3", "/opt/serac-v1.2.3.tar.gz", ["v1.2.4", "v1.3.2", "v1 2 3"]],
    [
      "user@example.com",
      "<mailto:user@example.com>,",
      ["user@example.org", "admin@example.com user", "user.example.com"],
    ],
    ["getUserById", "api.getUserById(7);", ["get user by id", "getUserByIds", "getUserByName"]],
    ["C++", "C/C++,", ["C", "C#", "c+c"]],
    ["c++", "C++17", ["C 17"]],
    ["C#", "C#.", ["C++", "C"]],
    ["kube-proxy", "kube-proxy-7d9f", ["kube proxy"]],
    ["/var/log/app/old/error.log", "/mnt/var/log/app/old/error.log.1", ["/var/log/app/old/error.txt"]],
    [uuid, `id=${uuid}`, [uuid.replace(/0$/, "1"), uuid.replace(/^1/, "2")]],
  ])("%s ranks a long row with %s clearly above its look-alikes", async (query, holder, rivals) => {
    const texts = [`${filler} ${holder} ${filler}`, ...rivals, ...rivals.map((rival) => `${rival} `.repeat(30))];
    const scores = await score(query, texts);
    const bestRival = Math.max(...texts.slice(1).map((_, i) => scores.scoreOf(0, i + 1)));
    expect(bestRival).toBeGreaterThan(0);
    expect(scores.scoreOf(0, 0)).toBeGreaterThan(1.5 * bestRival);
  });

  it("keeps an identifier ahead within a longer query", async () => {
    const texts = ["CVE-2024-3095 patch", `patch ${filler} CVE-2024-3094`];
    expect(await search("is there a patch for CVE-2024-3094", texts)).toEqual(texts.toReversed());
  });

  it.each([
    ["conn reset", "net::ERR_CONN_RESET"],
    ["user", "getUserById"],
    ["server", "HTTPServer"],
    ["getuserbyid", "getUserById"],
    ["JavaScript", "javascript"],
    ["iphone", "iPhones"],
    ["ERR_CONN_RESET", "the conn was reset"],
  ])("%s still finds %s", async (query, text) => {
    expect(await search(query, ["other", text])).toEqual([text]);
  });
});

describe("awkward texts", () => {
  // Work that is quadratic in any of these would not end within the test's time limit.
  it.each(["a", "aB", ".", "a.", "+", "'s", "\ud800", "\udc00a", "é", "\u0301\u0323", "\u0323\u200d\u0301", "字", "ก่"])(
    "indexes and searches a mebibyte of %j",
    async (unit) => {
      const text = `x${unit.repeat(MIB / unit.length)} needle`;
      expect(await search("needle", [text, "hay"])).toHaveLength(1);
      expect((await score(text, ["hay"])).isCut).toBe(true);
    },
  );

  it("stores a long word in bounded room, and tells it from its twin", async () => {
    const long = "f".repeat(5000);
    expect(builderOf([long]).finish().bytes.length).toBeLessThan(100);
    expect(await search(`${long}1`, [`${long}0`, `${long}1`])).toEqual([`${long}1`]);
  });
});

describe("languages", () => {
  it("knows its own names and no others", () => {
    expect([DEFAULT_LANGUAGE, ...LANGUAGES].every(isLanguage)).toBe(true);
    expect(["English", "constructor", ""].some(isLanguage)).toBe(false);
  });

  it("refuses an unknown one by name", () => {
    expect(() => builderOf([], "klingon")).toThrow(/"klingon" is not known; use one of none, english/);
  });
});

describe("a rare token within a question", () => {
  const filler = Array.from({ length: 50 }, (_, i) => `routine report ${"x".repeat(i + 1)}`);
  const firstFor = async (token: string) => {
    const texts = [`the long night shift logged ${token} twice`, "we know how outages end", ...filler];
    return texts.indexOf((await search(`What do we know about ${token} and how did the outage end?`, texts))[0]!);
  };

  it.each(["INC48002", "ERR_CONN_RESET", "CVE-2024-3094", "10.42.7.1", "480021", "getUserById", "ops@example.com"])(
    "outweighs the other words if it is a code, as %s is",
    async (code) => expect(await firstFor(code)).toBe(0),
  );

  it.each(["90", "2017", "100mb", "10:30", "zebra"])("is one word among the others if it is %s", async (token) =>
    expect(await firstFor(token)).toBe(1),
  );
});
