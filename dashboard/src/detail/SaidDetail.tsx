/** The details of a message, and of a conversation's summary. */

import type { Episode, Message } from "../api/schema";
import { inConversation, SessionLink, ViewLink } from "../components/links";
import { Prose, Time } from "../components/parts";
import { wordsOf } from "../memories";
import { Actions } from "./Actions";
import { Properties } from "./Properties";

export function MessageDetail({ message }: { message: Message }) {
  const { role, name, session, at } = message;
  const link = (
    <ViewLink to={inConversation(message)}>
      <bdi>{session}</bdi>
    </ViewLink>
  );
  return (
    <>
      <Prose text={wordsOf(message)} />
      <Actions memory={message} />
      <Properties memory={message} own={{ Role: role, Name: name, Session: link, Said: <Time at={at} /> }} />
    </>
  );
}

export function EpisodeDetail({ episode }: { episode: Episode }) {
  const { text, session, at, ended_at } = episode;
  const own = { Session: <SessionLink session={session} />, Began: <Time at={at} />, Ended: <Time at={ended_at} /> };
  return (
    <>
      <Prose text={text} />
      <Actions memory={episode} />
      <Properties memory={episode} own={own} />
    </>
  );
}
