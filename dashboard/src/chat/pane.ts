/** Whether the chat pane is open, and in which session. Recall previews that same session. */

import { keep, useKept } from "../kept";
import { useRoute } from "../route";

const OPEN = "chat pane";

export const useChatOpen = () => useKept<boolean>(OPEN) ?? false;
export const useChatSession = () => useRoute().chat ?? "dashboard";
export const closeChat = () => keep(OPEN, undefined);

export const openChat = () => keep(OPEN, true);
