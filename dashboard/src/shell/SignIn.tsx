import { signIn, useToken } from "../api/token";
import { Failure } from "../components/States";
import { Gate } from "./Gate";

export function SignIn() {
  const { refusal } = useToken();
  return (
    <Gate>
      {refusal?.ofUser ? (
        <>
          <h1>This link no longer works</h1>
          <p className="muted">Ask whoever sent it to you for a new one. If you have a new token, paste it here.</p>
        </>
      ) : (
        <>
          <h1>Enter your token</h1>
          <p className="muted">
            Open the link that <code>agent-memory serve</code> printed, or paste <code>AGENT_MEMORY_TOKEN</code> or a
            user’s token here.
          </p>
        </>
      )}
      <Failure error={refusal ? new Error(refusal.reason) : null} />
      <form className="inline" action={(form) => signIn(String(form.get("token")).trim())}>
        <input
          name="token"
          type="password"
          aria-label="Token"
          placeholder="Token"
          autoComplete="off"
          required
          autoFocus
        />
        <button className="primary">Open</button>
      </form>
    </Gate>
  );
}
