# The project's own variables, whose text is templated.
size: 3
ratio: 1.5
name: cache
enabled: yes
nothing: null
empty: ""
port_text: "8080"
names: [b, a, C]
numbers: [3, 1, 2]
labels: {app: cache, tier: back}
nested: {z: 1, a: {list: [1, two, {three: 3}], flag: true, none: null}}
users:
  - {name: ann, age: 31, admin: true, groups: [dev, ops]}
  - {name: bob, age: 25, admin: false, groups: [dev]}
  - {name: Cy, age: 31, admin: false, groups: [], email: cy@example.com}
full_name: "{{ name }}-{{ size }}"
indirect: "{{ labels }}"
deep: {inner: ["{{ full_name }}"]}
broken: "{{ nowhere }}"
partly_broken: {good: 1, bad: "{{ nowhere }}"}
chicken: "{{ egg }}"
egg: "{{ chicken }}"
written_condition: size > 2
literal: !unsafe "{{ size }}"
from_parent: "{{ trap }}"
built_list: "[{% for n in numbers %}{{ n }},{% endfor %}]"
text: "one\ntwo\n\nfour\n"
long: The quick brown fox jumps over the lazy dog, and then it runs far away into the dark and quiet woods to sleep
