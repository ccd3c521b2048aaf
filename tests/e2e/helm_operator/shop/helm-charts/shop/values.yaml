image: {name: unset, tag: "1"}
limit: 1
migration: succeed
cache: {enabled: true}
