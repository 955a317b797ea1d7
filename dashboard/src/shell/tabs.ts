/** Signing in and out across tabs. A new tab starts with an empty sessionStorage, so it asks the open ones. */

import { currentToken, dropToken, signIn } from "../api/token";
import { dropAll } from "../kept";
import { visit } from "../route";

type Note = { ask: string } | { answer: string; token: string } | { leave: string };

const channel = new BroadcastChannel(`agent-memory:${location.pathname}`);
const tell = (note: Note) => channel.postMessage(note);
// Tabs can hold different tokens, and the one in which a link was just clicked should answer first.
const DEFER_MS = 100;

function leave() {
  dropToken();
  dropAll();
  visit({}, { replace: true });
}

export function signOut() {
  tell({ leave: currentToken()! });
  leave();
}

export function joinOtherTabs() {
  let asking = currentToken() ? null : String(Math.random());
  channel.onmessage = ({ data: note }: MessageEvent<Note>) => {
    const token = currentToken();
    if ("ask" in note && token) setTimeout(() => tell({ answer: note.ask, token }), document.hasFocus() ? 0 : DEFER_MS);
    if ("leave" in note && note.leave === token) leave();
    if ("answer" in note && note.answer === asking) {
      asking = null;
      if (!token) signIn(note.token);
    }
  };
  if (asking) tell({ ask: asking });
}
