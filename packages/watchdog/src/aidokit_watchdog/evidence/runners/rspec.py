"""Describe RSpec, which reports through a file that SPEC_OPTS requires."""

from __future__ import annotations

from typing import Any

# A formatter would replace the user's. Loading `json` could conflict with the bundle's version.
_HOOK = r"""
module AidokitReport
  REQUEST_DIRECTORY = File.dirname(__dir__)
  KEEP_GOING = File.read("#{REQUEST_DIRECTORY}/request.json").include?('"keepGoing": true')
  SELECTED_PATHS = File.read("#{REQUEST_DIRECTORY}/selected-paths", encoding: "UTF-8").split("\n")
  STATUSES = { passed: "passed", failed: "failed", pending: "skipped" }.freeze
  RECORDS = []

  def self.encode_value(value)
    return value.to_s unless value.is_a?(String)

    text = value.dup.force_encoding("UTF-8").scrub
    "\"#{text.gsub(/["\\\x00-\x1f]/) { |character| format('\\u%04x', character.ord) }}\""
  end

  # Examples with the same description are numbered in the order of the records.
  def self.write_report(is_complete)
    records = RECORDS.sort_by(&:first).map(&:last) << { complete: is_complete }
    lines = records.map do |record|
      "{#{record.map { |key, value| "\"#{key}\":#{encode_value(value)}" }.join(',')}}\n"
    end
    File.binwrite("#{__dir__}/reports/#{Process.pid}", lines.join)
  rescue SystemCallError
    nil
  end

  def self.record_load_error(path, message)
    RECORDS << [[], { path: path, loadError: message }]
  end

  module Reporter
    def example_finished(example)
      result, metadata = example.execution_result, example.metadata
      name = example.full_description.sub(/example at \S+:\d+\z/, "example").strip
      record = {
        path: File.expand_path(metadata[:rerun_file_path]), name: name,
        status: STATUSES.fetch(result.status, "failed"), message: result.exception&.message.to_s
      }
      RECORDS << [metadata[:scoped_id].split(":").map(&:to_i), record]
      super
    end

    def notify_non_example_exception(exception, description)
      path = description[/while loading (\S.*?)\.$/, 1]
      path = path && File.file?(path) ? File.expand_path(path) : ""
      AidokitReport.record_load_error(path, exception.message)
      super
    end

    def fail_fast_limit_met?
      !KEEP_GOING && super
    end
  end

  module Configuration
    def files_to_run
      return super if SELECTED_PATHS.empty?

      super.select { |file| SELECTED_PATHS.any? { |path| File.identical?(path, file) } }
    end

    def load_spec_files
      super
      RSpec.world.wants_to_quit = false if KEEP_GOING
    end
  end

  # A test may start RSpec itself, and that run must not report.
  if ENV["AIDOKIT_IN_TEST"] != REQUEST_DIRECTORY
    ENV["AIDOKIT_IN_TEST"] = REQUEST_DIRECTORY
    RSpec::Core::Reporter.prepend(Reporter)
    RSpec::Core::Configuration.prepend(Configuration)
    record_load_error("", "a file that --require names did not load") if RSpec.world.wants_to_quit
    pid = Process.pid
    at_exit { write_report(!RSpec.world.wants_to_quit) if Process.pid == pid }
  end
end
"""

RUNNERS: list[dict[str, Any]] = [
    {
        "name": "rspec",
        "format": "json-lines",
        "files": {"hook.rb": _HOOK},
        "optionVariables": {"SPEC_OPTS": '--require "{directory}/hook.rb"'},
        "settings": ["**/.rspec", "**/spec/{spec_helper,rails_helper}.rb"],
    }
]
