nooa_nb_replay: 1
...
---
key: 04fbe9dcbb09952dededa9f7954309f5
model: local
request: |-
  [user]
  Task (guess): The sum of grams.
  Reply with JSON alone, matching this schema:
  {"type": "object", "properties": {"value": {"type": "integer"}}, "required": ["value"]}

  grams: [3750, 3800, 3250, 3450, 3650, 3625, 4675, 3475, 4250, 3300]
  [response_format f22096b1]
reply:
  text: '{"value": 3750}'
...
---
key: 7365b4150f30464270dd657a12c35fbd
model: local
request: |-
  [system]
  You work by running Python on live variables. They already exist: never reload or invent data. Variables last between steps, top-level await works, and doc(x) gives the API of x.
  End with return_result(value), computed in code.
  [user]
  Variables:
  birds: pandas DataFrame, 10 rows × 8 columns
    'species': str, values 'Adelie'
    'island': str, values 'Torgersen'
    'bill_length_mm': float64, e.g. 39.1
    'bill_depth_mm': float64, e.g. 18.7
    'flipper_length_mm': float64, values 181.0, 186.0, 195.0, 193.0, 190.0
    'body_mass_g': float64, e.g. 3750.0
    'sex': str, has missing, values 'male', 'female'
    'year': int64, values 2007
  guess: def guess(grams: list[int]) -> int  # The sum of grams.
  Imported: pandas as pd

  Task (compute): The sum of body_mass_g in birds.

  Call return_result(value) with a value of type int.
  [tools 0ed03e9f]
reply:
  calls:
  - id: eb6b59dc2
    name: execute_python
    arguments:
      code: return_result(birds['body_mass_g'].sum())
...
---
key: 97f881bb69e0846f34d013845678e149
model: local
request: |-
  [user]
  note: "Not enough blood for isotopes."
  [questions 5fb0ef1b]
reply:
  text: '{"answer": {"noul": 0.637030954532129}}'
...
---
key: 6df9646e6857f5450748ec421d21521f
model: local
request: |-
  [user]
  note: "Not enough blood for isotopes."
  [questions 2638d5b8]
reply:
  text: '{"answer": {"noul": 0.6069064320680422}}'
...
---
key: aa7260626a784234ed69de0f4e2d291d
model: local
request: |-
  [user]
  note: "Nest never observed with full clutch."
  [questions 2638d5b8]
reply:
  text: '{"answer": {"noul": 0.5063760655724092}}'
...
---
key: e2057d2c4f80a15da7e174afba576c19
model: local
request: |-
  [user]
  note: "Adult not sampled."
  [questions 2638d5b8]
reply:
  text: '{"answer": {"noul": 0.3885942048909606}}'
...
