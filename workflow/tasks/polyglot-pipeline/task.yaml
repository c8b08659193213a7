tools: [cargo, jq, make]
components: [normalizer, quarantine, dedup, report]
skeleton_total: 0
sandboxes_itself: true
grading_threads: 2
