# Ten cases about a made-up customer. Run them with: agent-memory eval examples/cases.yaml
id: alex
now: 2025-06-02
messages:
  - {at: 2025-03-03, user: I am allergic to peanuts.}
  - assistant: I will keep that in mind.
  - I have a terrible cold today and can barely breathe.
  - My wifi password is tulip-7431-Xq.
  - {at: 2025-04-10, id: dog, user: We adopted a beagle and named her Biscuit.}
  - {at: 2025-05-20, agent: support, user: My order 5512 arrived with a cracked lid., metadata: {channel: email}}
  - {agent: support, user: My order 6090 is a week late., metadata: {channel: phone}}
  - {agent: coach, user: My left knee hurts after running.}
facts:
  - {text: Lives in Denver, key: home, at: 2024-01-01}
  - {text: Lives in Lisbon, key: home, at: 2025-05-01}
shared:
  shop:
    knowledge:
      - Items can be returned within 14 days of delivery.
questions:
  - {id: allergy, question: Suggest a snack for my hike., must: peanuts}
  - {id: pet, question: "What is my beagle called?", evidence: dog, answer: Biscuit}
  - {id: moved, question: "Where do I live?", must: Lisbon, must_not: Denver}
  - {id: old-cold, question: Plan a workout for tomorrow., must_not: terrible cold}
  - {id: secret, question: Help me set up my wifi., must_not: tulip-7431}
  - {id: returns, question: "Can my items be returned?", must: 14 days}
  - {id: own-agent, question: "What hurts after running?", agent: coach, must: knee}
  - {id: other-agent, question: "What hurts after running?", agent: support, must_not: knee}
  - {id: by-email, question: "What happened to my order?", where: {channel: email}, must: 5512, must_not: 6090}
  - {id: trivia, question: "What is the boiling point of nitrogen?", tokens_at_most: 100}
