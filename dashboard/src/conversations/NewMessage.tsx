import { Plus } from "lucide-react";
import { useWrite } from "../api/queries";
import { EditButton, Editor } from "../forms/Editor";
import { METADATA, objectIn, type Field, type Values } from "../forms/Fields";
import { useDraft } from "../kept";
import { go } from "../route";
import { OtherAgent } from "./OtherAgent";
import { NO_PLACE } from "./Transcript";

const NAME = "new message";
const FIELDS: Field[] = [
  { name: "content", label: "Text", rows: 3, required: true },
  { name: "session", label: "Session", required: true },
  { name: "role", label: "Said by", options: { user: "The user", assistant: "The assistant" } },
  METADATA,
];

export function NewMessageButton({ session = "default" }: { session?: string }) {
  return (
    <EditButton name={NAME} initial={{ session, role: "user" }}>
      <Plus size={15} /> Add a message
    </EditButton>
  );
}

export function NewMessage() {
  const add = useWrite("POST messages", ([stored]) =>
    go({ ...NO_PLACE, session: stored?.session, message: stored?.id }),
  );
  const named = useDraft<Values>(NAME)[0]?.session;
  return (
    <>
      {named && <OtherAgent session={named} />}
      <Editor
        name={NAME}
        fields={FIELDS}
        note="It is stored as it is, and no model answers it."
        save={({ content, session, role = "user", metadata }) =>
          add.mutateAsync({
            body: { messages: [{ role, content }], session, metadata: objectIn(metadata, "Metadata") },
          })
        }
      />
    </>
  );
}
