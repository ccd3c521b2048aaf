//! Keeps the values that a kustomization's `helmCharts` generate, as for a chart that is the source itself.
//!
//! Kustomize may rename and move a chart's objects. So each is tagged, and a first build shows which live object
//! has its values. The chart is then rendered over those, and the kustomization is built again.

use std::collections::BTreeMap;

use helm_tool::{Answer, Question, Reference};
use serde_json::{Value, json};

use super::tool::Run;
use super::{Checkout, Manifest, Rendered, documents, helm, lookup, text_in_secret};
use crate::resource::Resource;
use crate::trouble::Trouble;

const TAG: &str = "helm.wasmop.dev/inflated";

/// A chart with generated values.
struct Chart {
    mount: String,
    helm: Run,
    /// As `helm template` gives them.
    objects: Vec<Value>,
    generated: Vec<Reference>,
}

/// Adds the objects that a tool prints.
pub fn render(checkout: &Checkout, mut run: Run, rendered: &mut Rendered) -> Result<(), Trouble> {
    let mut charts = Vec::new();
    let built: Vec<Value> = run.output_with_charts(checkout, &mut |mount, helm, yaml| {
        let generated = helm::over_cluster(checkout, helm.clone(), &[], |_| Ok(Answer::default()))?.generated;
        if generated.is_empty() {
            return Ok(yaml);
        }
        let objects = documents::all(&yaml).map_err(Trouble::content)?;
        let chart = Chart { mount: mount.into(), objects, helm, generated };
        let tagged = chart.stream(chart.objects.clone());
        charts.push(chart);
        Ok(tagged)
    })?;
    if charts.is_empty() {
        rendered.extend(built);
        return Ok(());
    }

    let mut places = BTreeMap::<String, Vec<Reference>>::new();
    for mut body in built {
        places.entry(take_tag(&mut body)).or_default().push(Reference::of(&body));
    }
    let mut generated = Vec::new();
    for chart in &charts {
        let answer = |question: &Question| chart.answer(checkout, question, &places);
        let output = helm::over_cluster(checkout, chart.helm.clone(), &[], answer)?;
        generated.extend(chart.generated.iter().chain(&output.generated).map(|reference| chart.tag(reference)));
        run.mount_file(&chart.mount, chart.stream(output.objects));
    }
    for mut body in run.output::<Vec<Value>>(checkout)? {
        let has_generated_values = generated.contains(&take_tag(&mut body));
        rendered.manifests.push(Manifest { has_generated_values, ..Manifest::new(body) });
    }
    Ok(())
}

impl Chart {
    fn tag(&self, reference: &Reference) -> String {
        json!([self.mount, reference]).to_string()
    }

    /// As in Argo CD, the chart's own `lookup` finds nothing.
    fn answer(
        &self,
        checkout: &Checkout,
        question: &Question,
        places: &BTreeMap<String, Vec<Reference>>,
    ) -> Result<Answer, Trouble> {
        if !question.rendered {
            return Ok(Answer::default());
        }
        let about = match places.get(&self.tag(&question.about)).map(Vec::as_slice).unwrap_or_default() {
            [] => question.about.clone(),
            [place] => place.clone(),
            [first, ..] => {
                return Err(Trouble::content(format!(
                    "helmCharts: {} is one of several copies of an object with generated values, and they would all \
                     get the same; set those values, or build each copy in an Application of its own",
                    lookup::key(first, checkout)?
                )));
            }
        };
        lookup::answer(&Question { about, rendered: true }, checkout, &mut Vec::new())
    }

    /// YAML documents for Kustomize.
    fn stream(&self, objects: Vec<Value>) -> Vec<u8> {
        let mut stream = String::new();
        for mut body in objects {
            let reference = Reference::of(&body);
            if let Some(plain) = self.objects.iter().find(|plain| reference.names(plain)) {
                restore_string_data(&mut body, plain);
            }
            crate::merge_patch::apply(&mut body, &json!({"metadata": {"annotations": {TAG: self.tag(&reference)}}}));
            stream += &format!("---\n{body}\n");
        }
        stream.into()
    }
}

/// Over a cluster the tool gives only `data`, but a patch names the keys where the chart has them.
fn restore_string_data(body: &mut Value, plain: &Value) {
    for key in plain["stringData"].as_object().into_iter().flat_map(|texts| texts.keys()) {
        if let Some(text) = text_in_secret(body, key) {
            crate::merge_patch::apply(body, &json!({"data": {key: null}, "stringData": {key: text}}));
        }
    }
}

/// Empty for an object that has none.
fn take_tag(body: &mut Value) -> String {
    let tag = body.annotation(TAG).to_owned();
    if !tag.is_empty() {
        crate::merge_patch::apply(body, &json!({"metadata": {"annotations": {TAG: null}}}));
    }
    tag
}
