// A resource that needs no cloud: one file.

import * as pulumi from "@pulumi/pulumi";

interface Content {
  path: string;
  text: string;
}

const provider: pulumi.dynamic.ResourceProvider = {
  async create(content: Content) {
    require("fs").writeFileSync(content.path, content.text);
    return { id: content.path, outs: content };
  },
  async update(path: string, _: Content, content: Content) {
    require("fs").writeFileSync(path, content.text);
    return { outs: content };
  },
  async delete(path: string) {
    require("fs").unlinkSync(path);
  },
};

class File extends pulumi.dynamic.Resource {
  constructor(name: string, content: Content) {
    super(provider, name, content);
  }
}

export const path = new File("note", new pulumi.Config().requireObject<Content>("note")).id;
