nooa_nb_replay: 1
...
---
key: 87bc88739b1e6f45829a763f8c4cdde3
model: local
request: |-
  [system]
  You are a data scientist working in the user's live Jupyter kernel, by running Python. The listed variables already exist: never reload or invent data. Change a variable only when asked to. Never state a figure that you did not compute.
  Call return_result(value) to give a result, or answer briefly in words when the work is done.
  [user]
  Variables:
  penguins: pandas DataFrame, 344 rows × 8 columns
    'species': str, values 'Adelie', 'Gentoo', 'Chinstrap'
    'island': str, values 'Torgersen', 'Biscoe', 'Dream'
    'bill_length_mm': float64, has missing, e.g. 39.1, 39.5
    'bill_depth_mm': float64, has missing, e.g. 18.7, 17.4
    'flipper_length_mm': float64, has missing, e.g. 181.0, 186.0
    'body_mass_g': float64, has missing, e.g. 3750.0, 3800.0
    'sex': str, has missing, values 'male', 'female'
    'year': int64, values 2007, 2008, 2009

  Mean body mass for each species.

  Call return_result(value) with a value of type dict[str, float].
  [tools 0ed03e9f]
reply:
  calls:
  - id: a54cb339e
    name: execute_python
    arguments:
      code: |-
        species_bmi = penguins.groupby('species')['body_mass_g'].mean()
        return_result(species_bmi)
...
---
key: b60b7d4441673883ae5bb1e3a7ae046c
model: local
request: |-
  [earlier conversation 8f072c54]
  [tool]
  (result returned)
  [user]
  Variables:
  penguins: pandas DataFrame, 344 rows × 8 columns, as above
  mass: dict of 3 items (float)
  species_bmi: pandas Series 'body_mass_g', 3 values, float64, str index ['species']

  Plot a histogram of flipper length in penguins.
  [tools 0ed03e9f]
reply:
  calls:
  - id: 9d5c3a8f0
    name: execute_python
    arguments:
      code: |-
        penguins['flipper_length_mm'].plot(kind='hist')
        return_result('Done.')
...
---
key: a828bf82195004c03432a7d6145f861e
model: local
request: |-
  [earlier conversation d85ab04c]
  [tool]
  <Figure size 640x480 with 1 Axes>
  [user]
  Variables:
  penguins: pandas DataFrame, 344 rows × 8 columns, as above
  mass: dict of 3 items (float)
  species_bmi: pandas Series 'body_mass_g', 3 values, float64, str index ['species']

  Drop the rows with missing values from penguins, in place.
  [tools 0ed03e9f]
reply:
  calls:
  - id: b95512791
    name: execute_python
    arguments:
      code: |-
        penguins.dropna(inplace=True)
        return_result('Done.')
...
