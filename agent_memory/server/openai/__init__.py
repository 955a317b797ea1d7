"""OpenAI's chat completions with memory: a relay to one upstream, which recalls before a call and records around it."""
