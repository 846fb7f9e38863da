# Loaded into every Ruby process of a check. It makes RSpec and minitest go on after a failure, and report.
# It requires nothing, since a gem that is activated before Bundler starts may be the wrong version.
module DevagentHook
  HOOKS = File.dirname(__FILE__)
  FILES = File.binread("#{HOOKS}/files").split("\n").select { |file| file.start_with?("#{Dir.pwd}/".b) }
  TEST_FILE = %r{(_test|_spec|/test_(?!helper)[^/]*)\.rb\z}.freeze

  # The report of this process, in Jest's format.
  class Report
    # A runner that a test starts is part of that test, and gets none.
    def self.claim
      return @claim if defined?(@claim)

      @claim = ENV["DEVAGENT_IN_RUNNER"] ? nil : new
    end

    def initialize
      ENV["DEVAGENT_IN_RUNNER"] = "1"
      @path = "#{HOOKS}/reports/#{ENV.fetch("DEVAGENT_STEP", "check")}-#{Process.pid}-#{Time.now.nsec}.json"
      @files = []
      # If the runner ends early, this is what is left.
      File.write(@path, "{}")
    end

    def add(file, titles, status, message, seconds)
      test = %({"title":#{quote(titles.join("::"))},"status":"#{status}","failureMessages":[#{quote(message)}],) +
             %("duration":#{(seconds.to_f * 1000).round.abs}})
      @files << %({"name":#{quote(File.expand_path(file, START))},"assertionResults":[#{test}]})
    end

    def broken(file, error)
      message = quote(DevagentHook.describe(error))
      @files << %({"name":#{quote(File.expand_path(file, START))},"status":"failed","message":#{message}})
    end

    def finish
      File.write(@path, %({"sharesState":true,"testResults":[#{@files.join(",")}]}))
    end

    private

    def quote(text)
      text = text.to_s.dup.force_encoding("UTF-8").scrub
      %("#{text.gsub(/["\\\x00-\x1f]/) { |character| format("\\u%04x", character.ord) }}")
    end
  end

  # Tests change the current folder.
  START = Dir.pwd

  def self.describe(error)
    ["#{error.class}: #{error.message}", *error.backtrace&.first(8)].map { |line| line.b }.join("\n")
  end

  def self.wanted?(file)
    FILES.empty? || FILES.include?(File.expand_path(file, START).b)
  end

  module RSpecRunner
    def setup(*)
      Report.claim
      super
    end

    # Every file is loaded, as any may set up what the others need.
    def run_specs(groups)
      super(groups.select { |group| !Report.claim || DevagentHook.wanted?(group.metadata[:file_path]) })
    end
  end

  module RSpecConfiguration
    # RSpec would run nothing after a file that does not load.
    def load_file_handling_errors(method, file)
      was_quitting = RSpec.world.wants_to_quit
      Thread.current[:devagent_loading] = file
      super
      RSpec.world.wants_to_quit = was_quitting if Report.claim && method == :load
    ensure
      Thread.current[:devagent_loading] = nil
    end
  end

  module RSpecReporter
    def example_finished(example)
      result = example.execution_result
      status = { passed: "passed", failed: "failed" }.fetch(result.status, "skipped")
      groups = example.example_group.parent_groups.reverse
      # An example with no description is named after its line or its last matcher, and neither is steady.
      name = example.metadata[:description_args].first.to_s.empty? ? "(unnamed)" : example.description
      message = result.exception ? DevagentHook.describe(result.exception) : ""
      titles = [*groups.map(&:description), name].map { |title| title.gsub(/:0x\h{8,}/, "") }
      devagent_report&.add(groups.first.metadata[:file_path], titles, status, message, result.run_time)
      super
    end

    def notify_non_example_exception(error, *)
      devagent_report&.broken(Thread.current[:devagent_loading] || ".", error)
      super
    end

    def fail_fast_limit_met?
      devagent_report ? false : super
    end

    def report(*)
      outcome = super
      was_stopped = RSpec.world.wants_to_quit && !examples.empty?
      devagent_report&.finish unless was_stopped
      outcome
    end

    # The first reporter that is used is the run's own. Any other is one that a test made.
    def self.first?(reporter)
      (@first ||= reporter).equal?(reporter)
    end

    private

    def devagent_report
      Report.claim if RSpecReporter.first?(self)
    end
  end

  module MinitestRun
    def run(*)
      return super if MinitestRun.started || !Report.claim

      MinitestRun.started = true
      passed = super
      Report.claim.finish if MinitestRun.ended
      passed && Loading::ERRORS.empty?
    end

    # minitest 6 renamed this method.
    %i[__run run_all_suites].each do |name|
      define_method(name) do |reporter, *rest|
        return super(reporter, *rest) if MinitestRun.reporter || !Report.claim

        MinitestRun.reporter = reporter.extend(MinitestReporter)
        Loading::ERRORS.each { |file, error| Report.claim.broken(file, error) }
        ::Minitest::Runnable.runnables.select! { |suite| MinitestRun.wanted?(suite) } unless FILES.empty?
        super(reporter, *rest).tap { MinitestRun.ended = true }
      end
    end

    class << self
      attr_accessor :started, :reporter, :ended

      def wanted?(suite)
        suite.runnable_methods.any? { |name| DevagentHook.wanted?(suite.instance_method(name).source_location&.first || ".") }
      end
    end
  end

  module MinitestReporter
    def record(result)
      status = result.skipped? ? "skipped" : (result.passed? ? "passed" : "failed")
      file, = result.respond_to?(:source_location) ? result.source_location : result.method(result.name).source_location
      scope = result.respond_to?(:klass) ? result.klass : result.class.name
      # A spec's tests are numbered in order, so a new one would rename the rest.
      name = result.name.sub(/\Atest_\d{4}_/, "")
      Report.claim.add(file || ".", [scope, name], status, result.failures.map(&:message).join("\n"), result.time)
      super
    rescue Interrupt
      # This is how Rails and the fail-fast plug-ins stop a run.
      raise if result.passed?
    end
  end

  # Rake and `ruby -e` require one test file after another, and would give up at the first that does not load.
  module Loading
    ERRORS = {}

    def self.guard(path)
      file = [path.to_s, "#{path}.rb"].find { |name| name.match?(TEST_FILE) && File.file?(name) }
      return yield if @inside || !file || MinitestRun.started

      begin
        @inside = true
        yield
      rescue ScriptError, StandardError => error
        warn DevagentHook.describe(error)
        ERRORS[file] = error
        false
      ensure
        @inside = false
      end
    end

    # If minitest never ran, the failures have still to be reported, and to fail the process.
    def self.at_end(error)
      return if MinitestRun.started

      is_crash = error && !error.is_a?(SystemExit)
      ERRORS[$PROGRAM_NAME] = error if is_crash && "/#{$PROGRAM_NAME}".match?(TEST_FILE)
      return if ERRORS.empty?

      if defined?(::Minitest) && Report.claim
        ERRORS.each { |file, cause| Report.claim.broken(file, cause) }
        Report.claim.finish
      end
      exit 1 unless is_crash
    end
  end

  PATCHES = {
    "RSpec::Core::Runner" => ->(target) { target.prepend(RSpecRunner) },
    "RSpec::Core::Configuration" => ->(target) { target.prepend(RSpecConfiguration) },
    "RSpec::Core::Reporter" => ->(target) { target.prepend(RSpecReporter) },
    "Minitest" => ->(target) { target.singleton_class.prepend(MinitestRun) }
  }.freeze
  NAME = Module.instance_method(:name)

  unless ENV["DEVAGENT_IN_RUNNER"]
    TracePoint.new(:end) { |point| PATCHES[NAME.bind(point.self).call]&.call(point.self) }.enable
    at_exit { Loading.at_end($!) }
    if $PROGRAM_NAME == "-e" || $PROGRAM_NAME.end_with?("rake_test_loader.rb")
      # Kernel's own method is left alone, as RubyGems, Bundler and Zeitwerk replace it by aliases.
      TOPLEVEL_BINDING.receiver.define_singleton_method(:require) { |path| Loading.guard(path) { super(path) } }
    end
  end
end
