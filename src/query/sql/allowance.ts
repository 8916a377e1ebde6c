import { LIMITS } from "../../vectors/limits.js";
import { refuse } from "./fault.js";

const MAX_PATTERN_LENGTH = 65_536;
const MAX_SUBQUERIES = 64;

/** What is left of the limits while one text is parsed. */
export class Allowance {
  private depth = 0;
  private conditions = 0;
  private values = 0;
  private subqueries = 0;
  private repeatedLength = 0;
  private patternLength = 0;

  /** Every recursion of the parser passes through here. */
  nested<Result>(at: number, parse: () => Result): Result {
    this.checkDepth(++this.depth, at);
    const result = parse();
    this.depth--;
    return result;
  }

  checkDepth(depth: number, at: number): void {
    if (depth > LIMITS.filterDepth) refuse(at, `it is nested more than ${LIMITS.filterDepth} levels deep`);
  }

  spendConditions(count: number, at: number): void {
    if ((this.conditions += count) > LIMITS.filterConditions)
      refuse(at, `it has more than ${LIMITS.filterConditions} conditions; IN takes many values as one`);
  }

  spendSubquery(at: number): void {
    if (++this.subqueries > MAX_SUBQUERIES) refuse(at, `it has more than ${MAX_SUBQUERIES} subqueries`);
  }

  spendValues(count: number, at: number): void {
    this.checkValues((this.values += count), at);
  }

  checkValues(count: number, at: number): void {
    if (count > LIMITS.filterValues) refuse(at, `its lists hold more than ${LIMITS.filterValues} values`);
  }

  spendPattern(length: number, at: number): void {
    if ((this.patternLength += length) > MAX_PATTERN_LENGTH)
      refuse(at, `its patterns have more than ${MAX_PATTERN_LENGTH} characters`);
  }

  /** A short text could otherwise name or cast a large parameter thousands of times. */
  spendRepeat(length: number, at: number): void {
    if ((this.repeatedLength += length) > LIMITS.whereLength)
      refuse(
        at,
        `the parameters that it repeats and the arrays that it casts add up to more than ${LIMITS.whereLength} characters`,
      );
  }
}
