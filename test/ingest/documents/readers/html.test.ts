import { expect, it } from "vitest";
import { blocksOf, outcomeOf, read, readBlocks, unindexed } from "./reading.js";

it("reads the title, headings, paragraphs, lists, rows and preformatted text of a page", async () => {
  const document = await read(
    "a.html",
    `<!doctype html><title>Fish &amp;\n chips</title><h1>The <em>menu</em></h1>
    <p>Caf&eacute;&nbsp;au  <b>lait</b>, hy&shy;phen &#x1F600;&#xD800;<br>next <img alt="a cup"><p>Unclosed
    <ol start=3><li>three<ul><li><p>inner</ul><li>four</ol>
    <table><tr><th>Dish<th>Price<tr><td><p>Cod</p><p>fried</p><td>5</table>
    <pre>\n  a &lt; b\r\n    c</pre><h3>End</h3>`,
  );
  expect(document.title).toBe("Fish & chips");
  expect(blocksOf(document)).toEqual([
    "h1: The menu",
    "Café au lait, hyphen 😀\ufffd\nnext a cup",
    "Unclosed",
    "3. three",
    "- inner",
    "4. four",
    "lines: Dish | Price",
    "lines: Cod fried | 5",
    "lines:   a < b\n    c",
    "h3: End",
  ]);
});

it("leaves out what is not shown, and navigation", async () => {
  const html = `<style>p{}</style><script>a = "<p>no"</script><!-- no --><template><p>no</template>
    <nav><ul><li>no</ul></nav><div role=navigation>no</div><div class="x navheader">no</div>
    <p hidden>no<p style="color:red; display: none">no</p><svg><title>no</title></svg>
    <header><h2>Yes<a class=headerlink>¶</a></h2></header><aside>aside</aside><footer>footer</footer>`;
  const document = await read("a.html", html);
  expect([document.title, ...blocksOf(document)]).toEqual([undefined, "h2: Yes", "aside", "footer"]);
});

it("keeps content that only seems to be navigation or hidden", async () => {
  expect(await readBlocks("a.html", "<nav>Home<main>Content</main>")).toEqual(["Content"]);
  expect(await readBlocks("a.html", "<nav>Nothing else</nav>")).toEqual(["Nothing else"]);
  expect(await readBlocks("a.html", '<body style="display:none">Shown later')).toEqual(["Shown later"]);
});

it("finds the headings and paragraphs of a page that a table lays out", async () => {
  const long = "word ".repeat(500).trim();
  expect(await readBlocks("a.html", `<table><tr><td><h1>Head</h1><p>${long}<p>${long}</table>`)).toEqual([
    "h1: Head",
    long,
    long,
  ]);
});

it("ends an empty script in XHTML", async () => {
  expect(await readBlocks("a", '<?xml version="1.0"?><html><script src="a.js"/><p>Text</p></html>')).toEqual(["Text"]);
});

it("reads text at any depth, still without scripts", async () => {
  const html = `${"<div>".repeat(100_000)}<script>no</script>deep${"</div>".repeat(100_000)}<h1>After</h1>`;
  expect(await readBlocks("a.html", html)).toEqual(["deep", "h1: After"]);
});

it("skips a page that is only a script", async () => {
  expect(await outcomeOf("a.html", "<div id=app></div><script>go()</script>")).toEqual(unindexed("skipped", /^blank/));
});
