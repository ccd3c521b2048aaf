image: {tag: c}
fromC: true
