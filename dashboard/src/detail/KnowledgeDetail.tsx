import { Pencil } from "lucide-react";
import { useWrite } from "../api/queries";
import type { Knowledge } from "../api/schema";
import { ViewLink } from "../components/links";
import { Prose, Time } from "../components/parts";
import { EditButton, Editor } from "../forms/Editor";
import type { Field } from "../forms/Fields";
import { go } from "../route";
import { Actions } from "./Actions";
import { draftName } from "./drafts";
import { Properties } from "./Properties";

export const KNOWLEDGE: Field[] = [
  { name: "text", label: "Text", rows: 8, required: true },
  { name: "topic", label: "Topic" },
  { name: "source", label: "Source" },
];

export function KnowledgeDetail({ knowledge }: { knowledge: Knowledge }) {
  const { id, text, topic, source, key, at } = knowledge;
  const edit = useWrite("POST knowledge/edit", (stored) => go({ open: stored.id }, { replace: true }));
  const document = key && (
    <ViewLink to={{ view: "long-term", tab: "knowledge", key }}>
      <bdi>{key}</bdi>
    </ViewLink>
  );
  return (
    <>
      <Prose text={text} />
      <Actions memory={knowledge}>
        <EditButton name={draftName(knowledge)} initial={{ text, topic: topic ?? "", source: source ?? "" }}>
          <Pencil size={15} /> Edit
        </EditButton>
      </Actions>
      <Editor
        name={draftName(knowledge)}
        fields={KNOWLEDGE}
        note="The earlier text is not kept."
        save={(values) =>
          edit.mutateAsync({
            body: { id, text: values.text, topic: values.topic || null, source: values.source || null },
          })
        }
      />
      <Properties
        memory={knowledge}
        own={{ Topic: topic, Source: source, Document: document, Added: <Time at={at} /> }}
      />
    </>
  );
}
