import { Tabs } from "../components/links";
import { useRoute } from "../route";
import { Documents } from "./Documents";
import { FactList } from "./FactList";
import { KnowledgeList } from "./KnowledgeList";

export function LongTerm() {
  const { tab } = useRoute();
  return (
    <>
      <Tabs names={{ facts: "Facts", knowledge: "Knowledge", documents: "Documents" }} />
      {tab === "knowledge" ? <KnowledgeList /> : tab === "documents" ? <Documents /> : <FactList />}
    </>
  );
}
