nooa_nb_replay: 1
...
---
key: 9622c524535eeaeb20b920f952c14759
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
    'bill_length_mm': float64, has missing, e.g. 39.1, 39.5
    'bill_depth_mm': float64, has missing, e.g. 18.7, 17.4
    'flipper_length_mm': float64, has missing, e.g. 181.0, 186.0
    'body_mass_g': float64, has missing, e.g. 3750.0, 3800.0
    'sex': str, has missing, values 'male', 'female'
    'year': int64, values 2007, 2008, 2009
  species: str = 'Gentoo'
  biologist: Biologist
  Biologist: class Biologist (heaviest)
  Imported: pandas as pd

  Task (heaviest): The maximum body_mass_g of the Gentoo species in birds.

  Call return_result(value) with a value of type float.
  [tools 0ed03e9f]
reply:
  calls:
  - id: ec38f215e
    name: execute_python
    arguments:
      code: |-
        answer = birds[birds['species'] == 'Gentoo']['body_mass_g'].max()
        return_result(answer)
...
---
key: 6be506b03b0343c439dd946428697666
model: local
request: |-
  [earlier conversation 2ec0b69c]
  [tool]
  (result returned)
  [user]
  Variables:
  birds: pandas DataFrame, 344 rows × 8 columns, as above
  species: str = 'Adelie'
  gentoo: float
  biologist: Biologist
  Biologist: class Biologist (heaviest)
  Imported: pandas as pd

  Task (heaviest): The maximum body_mass_g of the Adelie species in birds.

  Call return_result(value) with a value of type float.
  [tools 0ed03e9f]
reply:
  calls:
  - id: f95e39cc5
    name: execute_python
    arguments:
      code: |-
        answer = birds[birds['species'] == 'Adelie']['body_mass_g'].max()
        return_result(answer)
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
