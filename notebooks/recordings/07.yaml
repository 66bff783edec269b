nooa_nb_replay: 1
...
---
key: ead3c9e58086e43ffa5614441e04ceef
model: local
request: |-
  [system]
  You are a guide in Antarctica. Answer in one short sentence.
  [user]
  What do penguins eat?
reply:
  text: Penguins primarily eat krill, fish, and squid.
...
