import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { startRouting } from "../route";
import "../styles";
import { Page } from "./Page";

startRouting();

createRoot(document.getElementById("root")!).render(
  <StrictMode>
    <Page />
  </StrictMode>,
);
