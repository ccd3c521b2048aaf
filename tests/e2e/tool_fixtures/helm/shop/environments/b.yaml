image: {tag: b}
fromB: true
