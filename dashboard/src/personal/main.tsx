import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { keepFocus } from "../focus";
import { startRouting } from "../route";
import "../styles";
import { Page } from "./Page";

startRouting();
keepFocus();

createRoot(document.getElementById("root")!).render(
  <StrictMode>
    <Page />
  </StrictMode>,
);
