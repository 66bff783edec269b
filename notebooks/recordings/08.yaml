nooa_nb_replay: 1
...
---
key: e91b6836b3c3c4eb37f0ac83e2988ece
model: local
request: |-
  [system]
  You work by running Python on live variables. They already exist: never reload or invent data. Variables last between steps, top-level await works, and doc(x) gives the API of x.
  End with return_result(value), computed in code.
  [user]
  Variables:
  birds: pandas DataFrame, 344 rows × 8 columns
    'species': str, values 'Adelie', 'Gentoo', 'Chinstrap'
    'island': str, values 'Torgersen', 'Biscoe', 'Dream'
    'bill_length_mm': float64, has missing, e.g. 39.1
    'bill_depth_mm': float64, has missing, e.g. 18.7
    'flipper_length_mm': float64, has missing, e.g. 181.0
    'body_mass_g': float64, has missing, e.g. 3750.0
    'sex': str, has missing, values 'male', 'female'
    'year': int64, values 2007, 2008, 2009
  Imported: pandas as pd

  Task (count): The number of rows in birds.

  Call return_result(value) with a value of type int.
  [tools 0ed03e9f]
reply:
  calls:
  - id: dbd1f9e2b
    name: execute_python
    arguments:
      code: return_result(len(birds))
...
