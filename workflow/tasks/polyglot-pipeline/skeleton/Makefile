RAW ?= examples
OUT ?= out
AS_OF ?= 2024-06-30

.PHONY: build test test-normalizer test-quarantine test-dedup test-report pipeline

build:
	cd dedup && cargo build --release --offline --target-dir target

test: test-normalizer test-quarantine test-dedup test-report

test-normalizer:
	python3 -m unittest discover -s normalizer/tests

test-quarantine:
	python3 -m unittest discover -s quarantine/tests

test-dedup:
	cd dedup && cargo test --release --offline --target-dir target

test-report:
	bash report/tests/starter.sh

# The C locale makes the shell list the exports in byte order.
pipeline: build
	mkdir -p "$(OUT)/normalized" "$(OUT)/clean" "$(OUT)/quarantine"
	set -e; unset LC_ALL; LC_COLLATE=C; set --; \
	for csv in "$(RAW)"/*.csv; do \
		name=$$(basename "$$csv" .csv).jsonl; \
		python3 normalizer/normalize.py "$$csv" "$(OUT)/normalized/$$name"; \
		python3 quarantine/quarantine.py --as-of "$(AS_OF)" "$(OUT)/normalized/$$name" \
			"$(OUT)/clean/$$name" "$(OUT)/quarantine/$$name"; \
		set -- "$$@" "$(OUT)/clean/$$name"; \
	done; \
	dedup/target/release/dedup "$$@" > "$(OUT)/merged.jsonl"
	bash report/report.sh "$(OUT)/merged.jsonl" > "$(OUT)/report.json"
