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
  text: '{"answer": {"choice": "laboratory", "probabilities": {"nest": 0.20071176823361334, "sample": 0.24365544868708683, "laboratory": 0.5556327830792999}}}'
...
---
key: c6cc914eafa16edf52e66c57d03403cc
model: local
request: |-
  [user]
  note: "Adult not sampled."
  [questions c6718b89]
reply:
  text: '{"answer": {"choice": "laboratory", "probabilities": {"nest": 0.26993738127350614, "sample": 0.2656543739653468, "laboratory": 0.46440824476114717}}}'
...
---
key: 8c9376763d5bfdcbb1663fb6629b484e
model: local
request: |-
  [user]
  note: "Nest never observed with full clutch."
  [questions c6718b89]
reply:
  text: '{"answer": {"choice": "nest", "probabilities": {"nest": 0.8900192146302529, "sample": 0.04005324237583717, "laboratory": 0.06992754299390987}}}'
...
---
key: ccacadb654d7902378036bc4aa31f9a9
model: local
request: |-
  [user]
  note: "No blood sample obtained."
  [questions c6718b89]
reply:
  text: '{"answer": {"choice": "laboratory", "probabilities": {"nest": 0.0898468989407589, "sample": 0.3035329134650569, "laboratory": 0.6066201875941842}}}'
...
---
key: c051f3054999137c21c80a0e11924645
model: local
request: |-
  [user]
  note: "No blood sample obtained for sexing."
  [questions c6718b89]
reply:
  text: '{"answer": {"choice": "laboratory", "probabilities": {"nest": 0.09365759267487513, "sample": 0.2027165611383398, "laboratory": 0.7036258461867851}}}'
...
---
key: 540d884bf416bd59f40e076789428574
model: local
request: |-
  [user]
  note: "Sexing primers did not amplify."
  [questions c6718b89]
reply:
  text: '{"answer": {"choice": "laboratory", "probabilities": {"nest": 0.2074753072503042, "sample": 0.307232461301612, "laboratory": 0.4852922314480838}}}'
...
---
key: 2972aaf765962412e0297cdc0ee21aed
model: local
request: |-
  [user]
  note: "No delta15N data received from lab."
  [questions c6718b89]
reply:
  text: '{"answer": {"choice": "laboratory", "probabilities": {"nest": 0.06945514565127289, "sample": 0.19923273097396088, "laboratory": 0.7313121233747663}}}'
...
---
key: 9060454822ecc9e3d402f1fb9803f46a
model: local
request: |-
  [user]
  note: "Nest never observed with full clutch."
  [questions 261f608f]
reply:
  text: '{"answer": {"choice": "nest", "probabilities": {"nest": 0.5193769316877191, "sample": 0.39278363699184793, "laboratory": 0.0878394313204328}}}'
...
---
key: 355cfbf1f9c3decda51fc1ad82464574
model: local
request: |-
  [user]
  note: "Not enough blood for isotopes."
  [questions 261f608f]
reply:
  text: '{"answer": {"choice": "sample", "probabilities": {"nest": 0.0032797251471675774, "sample": 0.5532921483541051, "laboratory": 0.44342812649872726}}}'
...
---
key: 2f6c4fa1a65b0141c197ec813b2a75bf
model: local
request: |-
  [user]
  note: "No blood sample obtained."
  [questions 261f608f]
reply:
  text: '{"answer": {"choice": "sample", "probabilities": {"nest": 0.004664813348048929, "sample": 0.5709981298672442, "laboratory": 0.4243370567847069}}}'
...
---
key: 12c35ea05401fae21c4f31c20e21e668
model: local
request: |-
  [user]
  note: "No blood sample obtained for sexing."
  [questions 261f608f]
reply:
  text: '{"answer": {"choice": "sample", "probabilities": {"nest": 0.006238799249750552, "sample": 0.6877928564906398, "laboratory": 0.3059683442596096}}}'
...
---
key: f6e15deaad44234b587997a26d1e4549
model: local
request: |-
  [user]
  note: "Adult not sampled."
  [questions 261f608f]
reply:
  text: '{"answer": {"choice": "sample", "probabilities": {"nest": 0.012969751427447575, "sample": 0.7581335831825257, "laboratory": 0.22889666539002673}}}'
...
---
key: dc1316c3014ad50abb88c28906382081
model: local
request: |-
  [user]
  note: "Sexing primers did not amplify."
  [questions 261f608f]
reply:
  text: '{"answer": {"choice": "sample", "probabilities": {"nest": 0.00987915225937772, "sample": 0.6885853207297599, "laboratory": 0.30153552701086245}}}'
...
---
key: e01cf49895396879e88b4e237200b5db
model: local
request: |-
  [user]
  note: "No delta15N data received from lab."
  [questions 261f608f]
reply:
  text: '{"answer": {"choice": "laboratory", "probabilities": {"nest": 0.0026305199867587303, "sample": 0.4485501751273075, "laboratory": 0.5488193048859338}}}'
...
