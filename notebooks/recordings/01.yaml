nooa_nb_replay: 1
...
---
key: 270c52213bf9f5b53eb82a3163b3a4f2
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
    'bill_length_mm': float64, has missing, e.g. 39.1
    'bill_depth_mm': float64, has missing, e.g. 18.7
    'flipper_length_mm': float64, has missing, e.g. 181.0
    'body_mass_g': float64, has missing, e.g. 3750.0
    'sex': str, has missing, values 'male', 'female'
    'year': int64, values 2007, 2008, 2009

  Mean body mass for each species.

  Call return_result(value) with a value of type dict[str, float].
  [tools 0ed03e9f]
reply:
  calls:
  - id: 962bfde95
    name: execute_python
    arguments:
      code: return_result(penguins.groupby('species')['body_mass_g'].mean())
...
---
key: c3c8e4523d22d1371b0ef08ab453ee43
model: local
request: |-
  [earlier conversation c65913c2]
  [tool]
  (result returned)
  [user]
  Variables:
  penguins: pandas DataFrame, 344 rows × 8 columns, as above
  mass: dict of 3 items (float)

  Rows that the task may mean: penguins['island'] == 'Dream'

  How many penguins live on Dream island?

  Call return_result(value) with a value of type int.
  [tools 0ed03e9f]
reply:
  calls:
  - id: 6636b4e59
    name: execute_python
    arguments:
      code: return_result(len(penguins[penguins['island'] == 'Dream']))
...
---
key: 95fcbe0e12afb360424655a764c1d154
model: local
request: |-
  [earlier conversation 66cac917]
  [tool]
  (result returned)
  [user]
  Variables:
  penguins: pandas DataFrame, 344 rows × 8 columns, as above
  on_dream: int
  mass: dict of 3 items (float)

  Rows that the task may mean: penguins['island'] == 'Biscoe'

  And on Biscoe?

  Call return_result(value) with a value of type int.
  [tools 0ed03e9f]
reply:
  calls:
  - id: 7dcf2018c
    name: execute_python
    arguments:
      code: return_result(len(penguins[penguins['island'] == 'Biscoe']))
...
---
key: 70e8516605daf3c603cd45ec41090282
model: local
request: |-
  [earlier conversation f7f3cc23]
  [tool]
  (result returned)
  [user]
  Variables:
  penguins: pandas DataFrame, 344 rows × 8 columns, as above
  on_biscoe: int
  on_dream: int
  mass: dict of 3 items (float)

  Rows that the task may mean: penguins['species'] == 'Chinstrap'; penguins['species'] == 'Gentoo'

  What is the p-value of a t-test of bill length, Chinstrap against Gentoo?

  Call return_result(value) with a value of type float.
  [tools 0ed03e9f]
reply:
  calls:
  - id: 4744a631b
    name: execute_python
    arguments:
      code: |-
        _rows = penguins.dropna(subset=['bill_length_mm'])
        return_result(stats.ttest_ind(_rows['bill_length_mm'][_rows['species'] == 'Chinstrap'], _rows['bill_length_mm'][_rows['species'] == 'Gentoo']).pvalue)
...
---
key: a4018970010d59f35fa875790281c615
model: local
request: |-
  [earlier conversation d1e6cb83]
  [tool]
  (result returned)
  [user]
  Variables:
  penguins: pandas DataFrame, 344 rows × 8 columns, as above
  p: float
  on_biscoe: int
  on_dream: int
  mass: dict of 3 items (float)
  Imported: scipy.stats as stats

  Plot a histogram of flipper length in penguins.
  [tools 0ed03e9f]
reply:
  calls:
  - id: c15d69eb4
    name: execute_python
    arguments:
      code: |-
        penguins['flipper_length_mm'].plot.hist()
        return_result()
...
---
key: 8deda8bc7d0cb27a8b21df073837eaad
model: local
request: |-
  [earlier conversation cc51ec06]
  [tool]
  <Figure size 640x480 with 1 Axes>
  [user]
  Drop the rows with any missing value.
  [tools 0ed03e9f]
reply:
  calls:
  - id: 62f041cf2
    name: execute_python
    arguments:
      code: |-
        penguins = penguins.dropna()
        return_result(penguins)
...
