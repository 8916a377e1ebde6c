// A change of the table's columns, other than a new one, fills a successor of the index, which takes the vectors from
// the index that serves meanwhile.
// Any round may take the next step: recorded -> made -> filled -> promoted by a seal -> recorded as serving.
import { invariant } from "../../../base/errors.js";
import { newId } from "../../../base/ids.js";
import { changeRoot } from "../../../vectors/maintenance/commit.js";
import type { LiveRoot, TextField } from "../../../vectors/root.js";
import { type Columns, onlyAdds } from "./binding.js";
import type { Claim } from "./claim.js";
import { emptyCopy } from "./link-record.js";
import type { Link } from "./link.js";
import type { LinkedIndex } from "./linked-index.js";

export class Rebuild {
  constructor(
    private readonly link: Link,
    private readonly claim: Claim,
    private readonly index: LinkedIndex,
  ) {}

  /** Learns whether an earlier round promoted its successor, and sees to it that it cannot do so from now on. */
  async takeOver(): Promise<void> {
    if (!this.claim.record.building) return;
    await this.index.writeBarrier();
    await this.recordPromotion();
  }

  /** Discards a successor that was for other columns. Returns the one to fill, if the index needs one. */
  async prepare(columns: Columns): Promise<LinkedIndex | undefined> {
    const { binding, schema, tableColumns } = columns;
    const { link, claim, index } = this;
    const { serving, building } = claim.record;
    if (building && (building.isAbandoned || building.binding.digest !== binding.digest)) await this.discard();
    if (!claim.record.building) {
      if (!serving.isAbandoned && serving.binding.digest === binding.digest) return undefined;
      if (!serving.isAbandoned && onlyAdds(serving.binding, binding)) return void (await this.extend(columns));
      await claim.change(() => ({ building: emptyCopy(binding, newId(link.vectors.runtime)) }));
    }
    const uuid = claim.record.building!.uuid!;
    const textField = binding.text?.name;
    if (textField !== serving.binding.text?.name) await this.makeSearchable(textField!);
    await link.access.indexes.addSuccessor(index.name, uuid, async ({ definition }) => {
      await claim.check();
      return { ...definition, schema, tableColumns, textField };
    });
    return index.successor(uuid);
  }

  async promote(): Promise<void> {
    await this.index.promote(this.claim.record.building!.uuid!);
    await this.recordPromotion();
    invariant(!this.claim.record.building, "a successor that was filled has taken over");
  }

  /** The binding is recorded last, so that a round which fails before that begins here again. */
  private async extend({ binding, tableColumns }: Columns): Promise<void> {
    await this.changeRoot((root) => ({ ...root, definition: { ...root.definition, tableColumns } }));
    await this.claim.change(({ serving }) => ({ serving: { ...serving, binding } }));
  }

  private async recordPromotion(): Promise<void> {
    const { serving, building } = this.claim.record;
    if ((await this.index.latestRoot()).uuid !== building!.uuid) return;
    await this.retireTextField(serving.binding.text?.name, building!.binding.text?.name);
    await this.claim.change(() => ({ serving: { ...building!, uuid: undefined }, building: undefined }));
  }

  private async discard(): Promise<void> {
    const { link, claim, index } = this;
    const { serving, building } = claim.record;
    // Once its data may be going, no round must take it up again.
    await claim.change(() => ({ building: { ...building!, isAbandoned: true } }));
    await link.access.discardSuccessor(index.name, building!.uuid!);
    await this.retireTextField(building!.binding.text?.name, serving.binding.text?.name);
    await claim.change(() => ({ building: undefined }));
  }

  /** A successor gets the index's attributes, so during a rename the text is set up for keywords under both names. */
  private makeSearchable(field: string): Promise<void> {
    return this.changeTextFields((fields, own) =>
      fields.some((each) => each.field === field) ? fields : [...fields, { ...own, field }],
    );
  }

  private async retireTextField(field: string | undefined, lasting: string | undefined): Promise<void> {
    if (field !== lasting) await this.changeTextFields((fields) => fields.filter((each) => each.field !== field));
  }

  private changeTextFields(
    change: (fields: readonly TextField[], own: TextField) => readonly TextField[],
  ): Promise<void> {
    return this.changeRoot((root) => {
      const { textFields } = root.attributes;
      const own = textFields.find(({ field }) => field === root.definition.textField)!;
      return { ...root, attributes: { ...root.attributes, textFields: change(textFields, own) } };
    });
  }

  private async changeRoot(change: (root: LiveRoot) => LiveRoot): Promise<void> {
    await this.link.access.use(this.index.name, (index) =>
      changeRoot(index, async (root) => {
        await this.claim.check();
        return change(root);
      }),
    );
  }
}
