nooa_nb_replay: 1
...
---
key: d4e997018c156edf68007b577c18a160
model: local
request: |-
  [system]
  You work by running Python on live variables. They already exist: never reload or invent data. Variables last between steps, top-level await works, and doc(x) gives the API of x.
  End with return_result(value), computed in code.

  Methods of self:
      def count(island: str) -> int  # The number of penguins on an island.
  [user]
  Task (census): Call self.count for the island "Dream" and return the result.

  Call return_result(value) with a value of type int.
  [tools 0ed03e9f]
reply:
  calls:
  - id: 6199f8044
    name: execute_python
    arguments:
      code: return_result(self.count("Dream"))
...
