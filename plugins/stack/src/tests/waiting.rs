use serde_json::{Value, json};

use super::world::{World, merge};
use crate::slots::LABEL;

#[test]
fn a_stack_waits_until_its_prerequisite_has_succeeded_as_it_now_is() {
    let mut network = World::named("network", json!({}));
    let web = World::new(json!({"prerequisites": [{"name": "network"}]}));
    let verdict = |network: &World| {
        let mut web = World { others: vec![network.stack.clone()], ..web.clone() };
        web.settle().message().to_owned()
    };
    assert_eq!(web.clone().settle().message(), "the Stack network does not exist");
    assert_eq!(verdict(network.settle()), "the Stack network has not run yet");
    assert_eq!(verdict(network.fail("up", "no")), "the Stack network has failed");
    assert!(verdict(network.wait(30).succeed()).contains("is deploying"));
    assert_eq!(verdict(network.edit(json!({"refresh": true}))), "the Stack network has not run since it was changed");
}

#[test]
fn a_prerequisite_that_is_too_old_runs_again_once() {
    let mut network = World::named("network", json!({}));
    let mut web = World::new(
        json!({"prerequisites": [{"name": "network", "requirement": {"succeededWithinDuration": "1h30m"}}]}),
    );
    web.others = vec![network.settle().succeed().wait(5401).stack.clone()];
    assert_eq!(web.wait(5401).reason(), "PrerequisiteNotSatisfied");

    network.others = vec![web.stack.clone()];
    assert_eq!(network.settle().succeed().made.len(), 2);
    web.others = vec![network.stack.clone()];
    assert_eq!(web.settle().reason(), "StackProcessing");
    network.others = vec![web.stack.clone()];
    assert_eq!(network.wait(9999).made.len(), 2);
}

#[test]
fn a_slot_that_has_lapsed_is_free() {
    let mut world = World::new(json!({}));
    world.config = json!({"maxConcurrentRuns": 1});
    world.others = vec![World::named("paused", json!({})).settle().stack.clone()];
    world.stack["metadata"]["resourceVersion"] = json!("9");
    world.settle();
    assert_eq!((world.stack["metadata"]["labels"].get(LABEL), world.requeue), (None, Some(30)));
    assert!(world.wait(3600 + 600).stack["metadata"]["labels"][LABEL].is_string());
}

/// The API server and the host: lists lag, and the status and the rest are two conditional writes.
struct Contest {
    worlds: Vec<World>,
    /// Every Stack, after each write.
    history: Vec<Vec<Value>>,
    unwritten: Vec<Option<wasmop_sdk::Response>>,
}

impl Contest {
    fn write(&mut self, index: usize, change: impl FnOnce(&mut Value)) {
        let stack = &mut self.worlds[index].stack;
        let before = stack.clone();
        change(stack);
        if *stack != before {
            stack["metadata"]["resourceVersion"] = json!((100 + self.history.len()).to_string());
            self.history.push(self.worlds.iter().map(|world| world.stack.clone()).collect());
        }
    }

    fn step(&mut self, index: usize, lag: usize) {
        let Some(mut response) = self.unwritten[index].take() else {
            self.worlds[index].others = self.history[(self.history.len() - 1).saturating_sub(lag)].clone();
            return self.unwritten[index] = self.worlds[index].call().reconcile().ok();
        };
        if let Some(status) = response.status.take() {
            self.write(index, |stack| stack["status"] = status);
            return self.unwritten[index] = Some(response);
        }
        self.write(index, |stack| response.parent_patch.iter().for_each(|patch| merge(stack, patch)));
        let world = &mut self.worlds[index];
        for job in response.objects.into_iter().filter(|object| object.mode == wasmop_sdk::Mode::Create) {
            world.made.push(job.manifest.clone());
            world.children.push(job.manifest);
        }
    }
}

#[test]
fn however_calls_interleave_the_limit_holds_and_every_stack_gets_its_turn() {
    for seed in 1..=8_u64 {
        let mut state = seed;
        let mut random = |below: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (state >> 33) as usize % below
        };
        let stacks = (0..6).map(|index| World {
            config: json!({"maxConcurrentRuns": 2}),
            ..World::named(&format!("s{index}"), json!({}))
        });
        let mut contest = Contest { worlds: stacks.collect(), history: vec![Vec::new()], unwritten: vec![None; 6] };
        (0..6).for_each(|index| contest.write(index, |stack| stack["metadata"]["resourceVersion"] = json!("0")));
        let is_running = |world: &World| world.children.iter().any(|job| job.get("status").is_none());
        for turn in 0.. {
            assert!(turn < 5000, "seed {seed}: some never ran");
            let index = random(6);
            contest.step(index, random(4));
            assert!(contest.worlds.iter().filter(|world| is_running(world)).count() <= 2, "seed {seed}");
            if is_running(&contest.worlds[index]) && random(10) == 0 {
                contest.worlds[index].children[0]["status"]["conditions"] =
                    json!([{"type": "Complete", "status": "True"}]);
            }
            if contest.worlds.iter().all(|world| world.made.len() == 1) {
                break;
            }
        }
    }
}
