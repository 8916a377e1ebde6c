import type { JSX } from "preact";
import { quote, refuse } from "../../base/errors.js";
import type { BucketName, PolicyInput } from "../../engine/policies/operations.js";
import { NameField } from "../parts/controls.js";

/** As typed. An empty one takes its default. */
export const DEFAULT_POLICY_CHOICES = { index: "", model: "", chunkSize: "" };
type PolicyChoices = typeof DEFAULT_POLICY_CHOICES;

const defaultIndexOf = (bucket: string): string => `search/${bucket}`;

export function policyOf(bucket: string, choices: PolicyChoices): BucketName & PolicyInput {
  const name = choices.index.trim() || defaultIndexOf(bucket);
  const [, vectorBucket, index] = /^([^/]+)\/(.*)$/.exec(name) ?? [];
  if (vectorBucket === undefined || index === undefined) refuse(`index ${quote(name)} must be given as bucket/name`);
  const size = choices.chunkSize.trim();
  if (!/^\d*$/.test(size)) refuse(`the chunk size must be a whole number, not ${quote(size)}`);
  return {
    bucket,
    vectorBucket,
    index,
    model: choices.model.trim() || undefined,
    chunkSize: size ? Number(size) : undefined,
  };
}

interface Props {
  readonly bucket: string;
  readonly choices: PolicyChoices;
  onChange(choices: PolicyChoices): void;
}

export function PolicyFields({ bucket, choices, onChange }: Props): JSX.Element {
  const field = (name: keyof PolicyChoices, label: string, placeholder: string): JSX.Element => (
    <NameField
      label={label}
      placeholder={placeholder}
      value={choices[name]}
      onChange={(value) => onChange({ ...choices, [name]: value })}
    />
  );
  return (
    <details>
      <summary>Index and model</summary>
      <div class="row">
        {field("index", "Index", defaultIndexOf(bucket || "handbook"))}
        {field("model", "Model", "The default")}
        {field("chunkSize", "Chunk size, in tokens", "The default")}
      </div>
    </details>
  );
}
