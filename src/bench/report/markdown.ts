import stringWidth from "string-width";
import { cellText, formatNumber, isNumeric, outcomeOf, runLine, tallyOf } from "./format.js";
import type { Report, Section, Table, Verdict } from "./report.js";

/** All but the charts. Tables are padded, so that they also read in a terminal. */
export function toMarkdown(report: Report): string {
  return [...report.sections.map(sectionToMarkdown), summaryToMarkdown(report)].join("\n\n");
}

export function sectionToMarkdown({ title, method, tables, verdicts }: Section): string {
  return [
    `# ${plain(title)}`,
    ...method.map(plain),
    ...tables.flatMap((table) => [`## ${plain(table.title)}`, grid(table)]),
    ...(verdicts.length > 0 ? ["## Targets", verdicts.map(verdictLine).join("\n")] : []),
  ].join("\n\n");
}

export function summaryToMarkdown(report: Report): string {
  const verdicts = report.sections.flatMap((section) => section.verdicts);
  return [...(verdicts.length > 0 ? [`Targets: ${tallyOf(verdicts)}.`] : []), plain(runLine(report))].join("\n\n");
}

function verdictLine(verdict: Verdict): string {
  const figure = verdict.measured === undefined ? "" : `: ${formatNumber(verdict.measured)}`;
  return `- **${outcomeOf(verdict)}${figure}.** ${plain(verdict.target)}`;
}

function grid(table: Table): string {
  const lines = [table.columns, ...table.rows].map((row) =>
    table.columns.map((_, i) => plain(cellText(row[i] ?? null)).replaceAll("|", "\\|")),
  );
  const columns = table.columns.map((_, i) => {
    const width = Math.max(3, ...lines.map((line) => stringWidth(line[i]!)));
    const gap = (text: string): string => " ".repeat(width - stringWidth(text));
    const isRight = isNumeric(table, i);
    const [title, ...cells] = lines.map((line) => (isRight ? gap(line[i]!) + line[i] : line[i] + gap(line[i]!)));
    return [title, "-".repeat(width - 1) + (isRight ? ":" : "-"), ...cells];
  });
  return (columns[0] ?? []).map((_, row) => `| ${columns.map((column) => column[row]).join(" | ")} |`).join("\n");
}

/** A file's name must not steer the terminal, or become a tag or a link where the text is rendered. */
function plain(text: string): string {
  return text.replace(/\p{Cc}+/gu, " ").replace(/\\|<(?=[a-z/!?])|\](?=\()/gi, "\\$&");
}
