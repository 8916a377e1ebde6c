// The measures of one ranking, as trec_eval defines ndcg_cut, recall and recip_rank.

/** The grade of each judged document, by its id. One above 0 is relevant, and the grade is its gain. */
export type Grades = ReadonlyMap<string, number>;

export interface Scores {
  readonly ndcg: number;
  readonly recall: number;
  readonly mrr: number;
}

export function relevantIn(grades: Grades): string[] {
  return [...grades].flatMap(([id, grade]) => (grade > 0 ? id : []));
}

/** `ranking` has no id twice, and the best first. With no relevant document, every score is 0. */
export function scoreRanking(ranking: readonly string[], grades: Grades, topK: number): Scores {
  const gains = ranking.slice(0, topK).map((id) => Math.max(0, grades.get(id) ?? 0));
  const ideal = [...grades.values()].filter((grade) => grade > 0).sort((a, b) => b - a);
  const first = gains.findIndex((gain) => gain > 0);
  if (first < 0) return { ndcg: 0, recall: 0, mrr: 0 };
  return {
    ndcg: discounted(gains) / discounted(ideal.slice(0, topK)),
    recall: gains.filter((gain) => gain > 0).length / ideal.length,
    mrr: 1 / (first + 1),
  };
}

function discounted(gains: readonly number[]): number {
  return gains.reduce((sum, gain, at) => sum + gain / Math.log2(at + 2), 0);
}
