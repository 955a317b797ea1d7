// Holds a conversation through the endpoint, and prints what came back. OPENAI_BASE_URL and OPENAI_API_KEY say where.
import OpenAI from "openai";

const client = new OpenAI();
const model = "gpt-4o-mini";
const weather = {
  type: "function",
  function: {
    name: "weather",
    description: "The weather in a city.",
    parameters: { type: "object", properties: { city: { type: "string" } } },
    parse: JSON.parse,
    function: ({ city }) => `Sunny in ${city}`,
  },
};

async function streamed(user, messages) {
  let text = "";
  for await (const chunk of await client.chat.completions.create({ model, user, messages, stream: true })) {
    text += chunk.choices[0]?.delta.content ?? "";
  }
  return text;
}

const messages = [{ role: "user", content: "I am allergic to peanuts." }];
const first = await client.chat.completions.create({ model, user: "alex", messages });
messages.push(first.choices[0].message, { role: "user", content: "What is the weather in Oslo?" });
const run = client.chat.completions.runTools({ model, user: "alex", messages, tools: [weather], stream: true });
const withTools = await run.finalContent();
const later = await streamed("alex", [{ role: "user", content: "Am I allergic to anything?" }]);

const forty = await Promise.all(
  Array.from({ length: 40 }, (_, n) => streamed(`user ${n % 4}`, [{ role: "user", content: `My number is ${n}.` }])),
);
const models = (await client.models.list()).data.map(({ id }) => id);
const refused = await client.chat.completions.create({ model, messages }).catch(({ status, code }) => [status, code]);

console.log(JSON.stringify({ withTools, later, forty, models, refused }));
