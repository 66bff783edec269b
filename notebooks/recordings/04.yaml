nooa_nb_replay: 1
...
---
key: a17cae98ccef3cab833cccbe30360240
model: local
request: |-
  [system]
  You work by running Python on live variables. They already exist: never reload or invent data. Variables last between steps, top-level await works, and doc(x) gives the API of x.
  End with return_result(value), computed in code.

  Methods of self:
      def count(island: str) -> int  # The number of penguins on an island.
  [user]
  Variables:
  Warden: class Warden (count, census)

  Task (census): Call self.count for the island "Dream" and return the result.

  Call return_result(value) with a value of type int.
  [tools 0ed03e9f]
reply:
  calls:
  - id: fe53615d4
    name: execute_python
    arguments:
      code: |-
        def task(self, island):
            return self.count(island)

        return_result(task(self, 'Dream'))
...
