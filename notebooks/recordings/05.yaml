nooa_nb_replay: 1
...
---
key: 34ed362c028d6ce1c6f5978794f8f50a
model: local
request: |-
  [user]
  note: "Not enough blood for isotopes."
  [questions c6718b89]
reply:
  text: '{"answer": {"choice": "nest", "probabilities": {"nest": 0.5112243010477713, "sample": 0.3345207793791982, "laboratory": 0.15425491957303059}}}'
...
---
key: c6cc914eafa16edf52e66c57d03403cc
model: local
request: |-
  [user]
  note: "Adult not sampled."
  [questions c6718b89]
reply:
  text: '{"answer": {"choice": "nest", "probabilities": {"nest": 0.6953954899271833, "sample": 0.1839701439103666, "laboratory": 0.12063436616245017}}}'
...
---
key: 8c9376763d5bfdcbb1663fb6629b484e
model: local
request: |-
  [user]
  note: "Nest never observed with full clutch."
  [questions c6718b89]
reply:
  text: '{"answer": {"choice": "nest", "probabilities": {"nest": 0.6546286060220973, "sample": 0.2587305862358848, "laboratory": 0.08664080774201792}}}'
...
---
key: ccacadb654d7902378036bc4aa31f9a9
model: local
request: |-
  [user]
  note: "No blood sample obtained."
  [questions c6718b89]
reply:
  text: '{"answer": {"choice": "nest", "probabilities": {"nest": 0.6497853537670157, "sample": 0.2094384826323473, "laboratory": 0.140776163600637}}}'
...
---
key: c051f3054999137c21c80a0e11924645
model: local
request: |-
  [user]
  note: "No blood sample obtained for sexing."
  [questions c6718b89]
reply:
  text: '{"answer": {"choice": "nest", "probabilities": {"nest": 0.5299042776899274, "sample": 0.32267530566585023, "laboratory": 0.14742041664422237}}}'
...
---
key: 540d884bf416bd59f40e076789428574
model: local
request: |-
  [user]
  note: "Sexing primers did not amplify."
  [questions c6718b89]
reply:
  text: '{"answer": {"choice": "nest", "probabilities": {"nest": 0.5469328834386562, "sample": 0.2996806753653611, "laboratory": 0.15338644119598255}}}'
...
---
key: 2972aaf765962412e0297cdc0ee21aed
model: local
request: |-
  [user]
  note: "No delta15N data received from lab."
  [questions c6718b89]
reply:
  text: '{"answer": {"choice": "nest", "probabilities": {"nest": 0.5560286785699207, "sample": 0.2929982486244929, "laboratory": 0.15097307280558633}}}'
...
---
key: b6e6edec21e61eafb9707bc2e5815ab4
model: local
request: |-
  [user]
  Task (better_topic): Classify the note.

  sample: it is about blood, or about a bird that was not sampled.
  laboratory: it is about primers, data or the lab.
  nest: it is about a nest or a clutch.
  Reply with JSON alone, matching this schema:
  {"type": "object", "properties": {"value": {"enum": ["nest", "sample", "laboratory"], "type": "string"}}, "required": ["value"]}

  note: "Nest never observed with full clutch."
  [response_format 2a11338d]
reply:
  text: '{"value": "nest"}'
...
---
key: fade8b902bf9194a6b378999a6b6ca3d
model: local
request: |-
  [user]
  Task (better_topic): Classify the note.

  sample: it is about blood, or about a bird that was not sampled.
  laboratory: it is about primers, data or the lab.
  nest: it is about a nest or a clutch.
  Reply with JSON alone, matching this schema:
  {"type": "object", "properties": {"value": {"enum": ["nest", "sample", "laboratory"], "type": "string"}}, "required": ["value"]}

  note: "Not enough blood for isotopes."
  [response_format 2a11338d]
reply:
  text: '{"value": "nest"}'
...
---
key: 7cdbebf11a2ef96b75ca0db7656b6a3f
model: local
request: |-
  [user]
  Task (better_topic): Classify the note.

  sample: it is about blood, or about a bird that was not sampled.
  laboratory: it is about primers, data or the lab.
  nest: it is about a nest or a clutch.
  Reply with JSON alone, matching this schema:
  {"type": "object", "properties": {"value": {"enum": ["nest", "sample", "laboratory"], "type": "string"}}, "required": ["value"]}

  note: "No blood sample obtained."
  [response_format 2a11338d]
reply:
  text: '{"value": "nest"}'
...
---
key: cb7fc651590059fb2b2a8e1b669a8ecb
model: local
request: |-
  [user]
  Task (better_topic): Classify the note.

  sample: it is about blood, or about a bird that was not sampled.
  laboratory: it is about primers, data or the lab.
  nest: it is about a nest or a clutch.
  Reply with JSON alone, matching this schema:
  {"type": "object", "properties": {"value": {"enum": ["nest", "sample", "laboratory"], "type": "string"}}, "required": ["value"]}

  note: "No blood sample obtained for sexing."
  [response_format 2a11338d]
reply:
  text: '{"value": "nest"}'
...
---
key: 232df20ec4fd732a9f00516c788591f0
model: local
request: |-
  [user]
  Task (better_topic): Classify the note.

  sample: it is about blood, or about a bird that was not sampled.
  laboratory: it is about primers, data or the lab.
  nest: it is about a nest or a clutch.
  Reply with JSON alone, matching this schema:
  {"type": "object", "properties": {"value": {"enum": ["nest", "sample", "laboratory"], "type": "string"}}, "required": ["value"]}

  note: "Adult not sampled."
  [response_format 2a11338d]
reply:
  text: '{"value": "nest"}'
...
---
key: cf4b051f38e851e9a2114858af9307eb
model: local
request: |-
  [user]
  Task (better_topic): Classify the note.

  sample: it is about blood, or about a bird that was not sampled.
  laboratory: it is about primers, data or the lab.
  nest: it is about a nest or a clutch.
  Reply with JSON alone, matching this schema:
  {"type": "object", "properties": {"value": {"enum": ["nest", "sample", "laboratory"], "type": "string"}}, "required": ["value"]}

  note: "Sexing primers did not amplify."
  [response_format 2a11338d]
reply:
  text: '{"value": "nest"}'
...
---
key: 8faed906d7636994607b616f7685c147
model: local
request: |-
  [user]
  Task (better_topic): Classify the note.

  sample: it is about blood, or about a bird that was not sampled.
  laboratory: it is about primers, data or the lab.
  nest: it is about a nest or a clutch.
  Reply with JSON alone, matching this schema:
  {"type": "object", "properties": {"value": {"enum": ["nest", "sample", "laboratory"], "type": "string"}}, "required": ["value"]}

  note: "No delta15N data received from lab."
  [response_format 2a11338d]
reply:
  text: '{"value": "laboratory"}'
...
