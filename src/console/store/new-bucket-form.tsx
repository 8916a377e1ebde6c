import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { DEFAULT_POLICY_CHOICES, PolicyFields, policyOf } from "../bucket/policy-fields.js";
import { useAction } from "../loading/use-action.js";
import { ActionButton, Form, NameField } from "../parts/controls.js";
import { Failure } from "../parts/states.js";
import { bucketLink } from "../routing/links.js";
import { navigate } from "../routing/navigation.js";
import { serac } from "../serac.js";

/** Makes a bucket with its embedding policy and its index, and goes there. */
export function NewBucketForm({ suggested = "" }: { readonly suggested?: string }): JSX.Element {
  const [name, setName] = useState(suggested);
  const [choices, setChoices] = useState(DEFAULT_POLICY_CHOICES);
  const action = useAction();
  const bucket = name.trim();

  const create = async (): Promise<void> => {
    const wanted = policyOf(bucket, choices);
    const { policy } = await serac.createBucket({ bucket });
    // A name that is taken leads to its bucket, whose policy must not be replaced by accident.
    if (!policy) await serac.setEmbeddingPolicy(wanted);
    navigate(bucketLink(bucket));
  };
  return (
    <Form label="New bucket" class="stack tight" onSubmit={() => action.run(create)}>
      <div class="row">
        <NameField label="Bucket name" value={name} placeholder="handbook" required onChange={setName} />
        <ActionButton action={action} class="primary">
          {action.isBusy ? "Creating…" : "Create bucket"}
        </ActionButton>
      </div>
      <PolicyFields bucket={bucket} choices={choices} onChange={setChoices} />
      <Failure error={action.error} />
    </Form>
  );
}
