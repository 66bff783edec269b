nooa_nb_replay: 1
...
---
key: 34b418eac58c57129e7d156c62a2afb5
model: local
request: |-
  [system]
  You study penguins.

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
  species: str = 'Gentoo'
  biologist: Biologist
  Imported: pandas as pd

  Task (heaviest): The maximum body_mass_g of the Gentoo species in birds.

  Call return_result(value) with a value of type float.
  [tools 0ed03e9f]
reply:
  calls:
  - id: 91a2457c0
    name: execute_python
    arguments:
      code: return_result(birds.loc[birds['species'] == 'Gentoo', 'body_mass_g'].max())
...
---
key: 0888f20cda47de484f11387ab656dd9c
model: local
request: |-
  [earlier conversation c16fff2e]
  [tool]
  (result returned)
  [user]
  Variables:
  birds: pandas DataFrame, 344 rows × 8 columns, as above
  species: str = 'Adelie'
  gentoo: float
  biologist: Biologist
  Imported: pandas as pd

  Task (heaviest): The maximum body_mass_g of the Adelie species in birds.

  Call return_result(value) with a value of type float.
  [tools 0ed03e9f]
reply:
  calls:
  - id: 753a8879d
    name: execute_python
    arguments:
      code: return_result(birds.loc[birds['species'] == 'Adelie', 'body_mass_g'].max())
...
---
key: 5e90e8984306c06d4557f999af2f4187
model: local
request: |-
  [user]
  Task (read): Extract the English name and the Latin name from the label.
  Reply with JSON alone, matching this schema:
  {"properties": {"english_name": {"type": "string"}, "latin_name": {"type": "string"}}, "required": ["english_name", "latin_name"], "type": "object"}

  label: "Chinstrap penguin (Pygoscelis antarctica)"
  [response_format b851b334]
reply:
  text: '{"english_name": "Chinstrap penguin", "latin_name": "Pygoscelis antarctica"}'
...
