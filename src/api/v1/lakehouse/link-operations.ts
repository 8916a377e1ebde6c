import { z } from "zod";
import type { LinkRequest, LinkStatus } from "../../../engine/lakehouse/links/operations.js";
import { tableSourceShape } from "../../../engine/lakehouse/sources/table-source.js";
import type { IndexName } from "../../../vectors/root.js";
import { list, number } from "../schemas.js";
import type { Operation } from "./operation.js";

const LINK_PATH = "/indexes/:bucket/:index/link";
const name = z.string().optional();

export const putLink: Operation<LinkRequest, LinkStatus> = {
  method: "PUT",
  path: LINK_PATH,
  body: {
    source: tableSourceShape,
    text: name,
    vector: name,
    key: list(z.string()).optional(),
    model: name,
    dimension: number.optional(),
    metric: z.enum(["cosine", "euclidean", "dot"]).optional(),
    language: name,
  },
  hallmark: "source",
  run: ({ links }, request) => links.link(request),
};

export const getLink: Operation<IndexName, LinkStatus> = {
  method: "GET",
  path: LINK_PATH,
  body: {},
  hallmark: "source",
  run: ({ links }, name) => links.status(name),
};

export const syncLink: Operation<IndexName, LinkStatus> = {
  method: "POST",
  path: `${LINK_PATH}/sync`,
  body: {},
  hallmark: "source",
  run: ({ links }, name) => links.sync(name),
};

export const deleteLink: Operation<IndexName, void> = {
  method: "DELETE",
  path: LINK_PATH,
  status: 204,
  body: {},
  run: ({ links }, name) => links.unlink(name),
};
